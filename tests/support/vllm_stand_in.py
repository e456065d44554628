"""Takes vLLM 0.36's command line, by its source, and answers through plain transformers. FAULT spoils it."""

import argparse
import base64
import contextlib
import io
import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FAULT = os.environ.get("FAULT")


def options():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--version", action="version", version="0.36.0")
    serve = parser.add_subparsers(required=True).add_parser("serve", allow_abbrev=False)
    serve.add_argument("model")
    serve.add_argument("--served-model-name", nargs="+")
    serve.add_argument("--host", choices=["127.0.0.1"], required=True)
    for name in ("port", "tensor-parallel-size", "data-parallel-size", "max-model-len", "api-server-count"):
        serve.add_argument(f"--{name}", type=int)
    serve.add_argument("--mm-processor-cache-gb", type=float, choices=[0], required=True)
    serve.add_argument("--dtype", choices=["bfloat16", "float32"])
    serve.add_argument("--generation-config", default="auto")
    serve.add_argument("--mm-processor-kwargs", type=json.loads, default={})
    serve.add_argument("--enable-lora", action="store_true")
    serve.add_argument("--max-lora-rank", type=int, choices=[1, 8, 16, 32, 64, 128, 256, 320, 512], default=16)
    serve.add_argument("--lora-modules", nargs="+", type=json.loads, default=[])
    return parser.parse_args()


def main():
    given = options()
    with Path("vllm-starts").open("a") as starts:
        print(os.getpid(), file=starts)
    if FAULT == "dies":
        sys.exit("RuntimeError: CUDA out of memory" + "\nA worker stops." * 40)
    assert int(os.environ["VLLM_ENGINE_READY_TIMEOUT_S"]) > 600
    assert Path(os.environ["VLLM_CACHE_ROOT"]).is_relative_to(Path.cwd())
    import peft
    import torch
    import transformers
    from PIL import Image

    is_guard = "vision_config" not in json.loads(Path(given.model, "config.json").read_text())
    processor = transformers.AutoProcessor.from_pretrained(given.model, **given.mm_processor_kwargs)
    loader = transformers.AutoModelForCausalLM if is_guard else transformers.AutoModelForImageTextToText
    models, lock = {given.served_model_name[0]: loader.from_pretrained(given.model)}, threading.Lock()
    for module in given.lora_modules:
        assert given.enable_lora and peft.PeftConfig.from_pretrained(module["path"]).r <= given.max_lora_rank
        base = loader.from_pretrained(given.model)
        models[module["name"]] = (
            base if FAULT == "idle adapter" else peft.PeftModel.from_pretrained(base, module["path"])
        )

    def part(each):
        if each["type"] == "text":
            return each
        return {
            "type": "image",
            "image": Image.open(io.BytesIO(base64.b64decode(each["image_url"]["url"].split(",")[1]))),
        }

    def complete(body):
        if "prompt" in body:
            inputs = {"input_ids": torch.tensor([body["prompt"]])}
        else:
            typed = [
                each
                | {
                    "content": [{"type": "text", "text": text}]
                    if isinstance(text := each["content"], str)
                    else list(map(part, text))
                }
                for each in body["messages"]
            ]
            tensors = {"tokenize": True, "return_dict": True, "return_tensors": "pt"}
            inputs = processor.apply_chat_template(typed, add_generation_prompt=True, **tensors)
        assert inputs["input_ids"].shape[1] + body["max_tokens"] <= given.max_model_len
        model, more = models[body["model"]], {"output_logits": True, "return_dict_in_generate": True}
        output = model.generate(**inputs, max_new_tokens=body["max_tokens"], do_sample=False, **more)
        tokens = output.sequences[0, inputs["input_ids"].shape[1] :]
        text = processor.decode(tokens, skip_special_tokens=True)
        choice = {"finish_reason": "stop" if tokens[-1] == model.generation_config.eos_token_id else "length"}
        if body.get("logprobs"):
            choice["logprobs"] = {"content": [{"logprob": float(output.logits[0].log_softmax(-1).max())}]}
        return {"choices": [choice | ({"text": text} if "prompt" in body else {"message": {"content": text}})]}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            is_known = self.headers["Authorization"] == f"Bearer {os.environ['VLLM_API_KEY']}"
            with lock:
                reply = complete(json.loads(body)) if body else {"data": [{"id": name} for name in models]}
            self.send_response(200 if is_known else 401)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            with contextlib.suppress(BrokenPipeError):
                self.wfile.write(json.dumps(reply if is_known else {}).encode())

        do_POST = do_GET

    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer((given.host, given.port), Handler).serve_forever()


if __name__ == "__main__":
    main()
