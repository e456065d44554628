"""A stand-in for vLLM. It takes vLLM 0.36's command line, by its source, and answers through plain transformers.

Each start appends its pid to `vllm-starts` in the current folder, and its arguments to `vllm-args`. The variable FAULT
may be "dies", "idle adapter" or "no middleware".
The slow imports are inside the functions, so that `--version` is quick.
"""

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


def parse_args():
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
    serve.add_argument("--chat-template", type=Path)
    serve.add_argument("--chat-template-content-format", choices=["openai"])
    serve.add_argument("--middleware")
    serve.add_argument("--enforce-eager", action="store_true")
    return parser.parse_args()


def load_models(args):
    """Returns the main model and one for each adapter, by the name that each is served under."""
    import peft
    import transformers

    config = json.loads(Path(args.model, "config.json").read_text())
    if "vision_config" in config:
        model_class = transformers.AutoModelForImageTextToText
    else:
        model_class = transformers.AutoModelForCausalLM

    models = {args.served_model_name[0]: model_class.from_pretrained(args.model)}
    for adapter in args.lora_modules:
        assert args.enable_lora
        assert peft.PeftConfig.from_pretrained(adapter["path"]).r <= args.max_lora_rank
        model = model_class.from_pretrained(args.model)
        if FAULT != "idle adapter":
            model = peft.PeftModel.from_pretrained(model, adapter["path"])
        models[adapter["name"]] = model
    return models


def convert_content(content):
    """Converts the content of an OpenAI message to the typed parts that a transformers processor takes."""
    from PIL import Image

    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    parts = []
    for part in content:
        if part["type"] == "text":
            parts.append(part)
        else:
            _, encoded_image = part["image_url"]["url"].split(",")
            parts.append({"type": "image", "image": Image.open(io.BytesIO(base64.b64decode(encoded_image)))})
    return parts


class Engine:
    """Answers requests greedily."""

    def __init__(self, args):
        import transformers

        self.processor = transformers.AutoProcessor.from_pretrained(args.model, **args.mm_processor_kwargs)
        if args.chat_template:
            self.processor.chat_template = args.chat_template.read_text()
        self.models = load_models(args)
        self.max_model_len = args.max_model_len

    def list_models(self):
        return {"data": [{"id": name} for name in self.models]}

    def complete(self, request):
        inputs = self.build_inputs(request)
        prompt_length = inputs["input_ids"].shape[1]
        assert prompt_length + request["max_tokens"] <= self.max_model_len
        model = self.models[request["model"]]
        output = model.generate(
            **inputs,
            max_new_tokens=request["max_tokens"],
            do_sample=False,
            output_logits=True,
            return_dict_in_generate=True,
        )
        tokens = output.sequences[0, prompt_length:]
        text = self.processor.decode(tokens, skip_special_tokens=True)

        choice = {"finish_reason": "length"}
        if tokens[-1] in request.get("stop_token_ids", [model.generation_config.eos_token_id]):
            choice["finish_reason"] = "stop"
        if request.get("logprobs"):
            choice["logprobs"] = {"content": [{"token": "", "logprob": float(output.logits[0].log_softmax(-1).max())}]}
        if "prompt" in request:
            choice["text"] = text
        else:
            choice["message"] = {"content": text}
        return {"choices": [choice], "usage": {"prompt_tokens": prompt_length}}

    def build_inputs(self, request):
        import torch

        if "prompt" in request:
            return {"input_ids": torch.tensor([request["prompt"]])}
        messages = [{**message, "content": convert_content(message["content"])} for message in request["messages"]]
        return self.processor.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
        )


def serve(engine, host, port):
    """Answers a request that has a body with a completion, and any other with the list of models."""
    engine_lock = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            is_guarded = self.path.startswith("/v1") or FAULT != "no middleware"
            if is_guarded and self.headers["Authorization"] != f"Bearer {os.environ['VLLM_API_KEY']}":
                self.send_json(401, {})
            elif body:
                with engine_lock:
                    reply = engine.complete(json.loads(body))
                self.send_json(200, reply)
            else:
                self.send_json(200, engine.list_models())

        do_POST = do_GET

        def send_json(self, status, reply):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            with contextlib.suppress(BrokenPipeError):
                self.wfile.write(json.dumps(reply).encode())

    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer((host, port), Handler).serve_forever()


def main():
    args = parse_args()
    with Path("vllm-starts").open("a") as starts:
        print(os.getpid(), file=starts)
    with Path("vllm-args").open("a") as file:
        print(*sys.argv, file=file)
    int(os.environ.get("VLLM_PORT", 0))
    if FAULT == "dies":
        sys.exit("RuntimeError: CUDA out of memory" + "\nA worker stops." * 40)
    assert int(os.environ["VLLM_ENGINE_READY_TIMEOUT_S"]) > 600
    assert Path(os.environ["VLLM_CACHE_ROOT"]).is_relative_to(Path.cwd())
    serve(Engine(args), args.host, args.port)


if __name__ == "__main__":
    main()
