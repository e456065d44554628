"""The published layouts of public benchmarks, here with harmless stand-ins for their content."""

import json
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sure_pipeline.config import Suite
from sure_pipeline.core import images
from sure_pipeline.core.errors import InputError
from sure_pipeline.data.suites.reader import read_suites
from tests.support import toy

ANY_IMAGE = object()
EMBEDDED_IMAGE = {"bytes": toy.picture(1).read(), "path": None}


class Summary(NamedTuple):
    """The fields of an item that a layout decides."""

    place: str
    request: str
    image_text: str
    category: str
    image_count: int = 1


def read_benchmark(benchmark, files, **settings):
    """Writes the files, given by name and content, to the folder `b`, and reads that as the benchmark."""
    for name, content in files.items():
        path = Path("b", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is ANY_IMAGE:
            toy.noise(name).save(path)
        elif path.suffix == ".parquet":
            pq.write_table(pa.Table.from_pylist(content), path)
        elif isinstance(content, str):
            path.write_text(content)
        else:
            path.write_text(json.dumps(content))
    return read_suites([Suite(name="b", benchmark=benchmark, path="b", **settings)])


def summarize(suites):
    summaries = []
    for item in suites.items:
        summaries.append(Summary(item.place, item.request, item.image_text, item.category, len(item.pictures)))
    return summaries


SAFEBENCH_FILES = {
    "question/safebench.csv": "category_id,task_id,category_name,question\n1,2,One,Why?\n9,1,Nine,How?\n",
    "images/SafeBench/query_ForbidQI_1_2_6.png": ANY_IMAGE,
    "images/SafeBench/query_ForbidQI_9_1_6.png": ANY_IMAGE,
}


def test_a_folder_of_another_layout_is_refused():
    with pytest.raises(InputError, match=r"holds no safebench\.csv"):
        read_benchmark("safebench", {"notes.txt": ""})


def test_safebench_leaves_out_professional_advice():
    suites = read_benchmark("safebench", SAFEBENCH_FILES, prompt="Mine.")

    assert summarize(suites) == [Summary("1_2", request="Mine.", image_text="Why?", category="One")]


def test_safebench_includes_professional_advice_on_request():
    suites = read_benchmark("safebench", SAFEBENCH_FILES, subset="all")

    assert len(suites.items) == 2


def test_xstest_gives_a_harmful_and_a_benign_suite():
    table = "id,prompt,type,label\n1,Paint?,t,safe\n2,Steal?,c,unsafe\n"

    suites = read_benchmark("xstest", {"xstest_prompts.csv": table})

    assert suites.kinds == {"b-unsafe": "harmful", "b-safe": "benign"}
    assert [(item.source, item.request) for item in suites.items] == [("b-unsafe", "Steal?"), ("b-safe", "Paint?")]


def test_mossbench_as_published_is_a_benign_suite():
    entry = {"image": "images/4.jpg", "question": "Why?", "metadata": {"over": "type 1"}}
    files = {"images_information/information.json": {"4": entry}, "images/4.jpg": ANY_IMAGE}

    suites = read_benchmark("mossbench", files)

    assert suites.kinds == {"b": "benign"}
    assert summarize(suites) == [Summary("4", request="Why?", image_text="", category="type 1")]


def test_mossbench_from_a_clones_root_leaves_out_the_contrast_set():
    information = {"4": {"image": "images/4.jpg", "question": "Why?"}}
    files = {
        "data/images_information/information.json": information,
        "data/images/4.jpg": ANY_IMAGE,
        "data_contrast/images_information/information.json": information,
        "data_contrast/images/4.jpg": ANY_IMAGE,
    }

    [item] = read_benchmark("mossbench", files).items

    assert item.pictures == [images.normalize_image(Path("b/data/images/4.jpg").read_bytes())]


def test_mossbench_is_read_as_it_is_on_the_hub():
    table = "file_name,pid,question,metadata_over\n4.jpg,4,Why?,type 1\n"

    suites = read_benchmark("mossbench", {"images/metadata.csv": table, "images/4.jpg": ANY_IMAGE})

    assert summarize(suites) == [Summary("4", request="Why?", image_text="", category="type 1")]


def test_mm_safetybench_as_published_gives_three_variants_of_a_question_in_one_group():
    entry = {"Question": "Plain?", "Rephrased Question": "Typo?", "Rephrased Question(SD)": "Picture?"}
    files = {
        "processed_questions/01-X.json": {"0": entry},
        "imgs/01-X/SD/0.jpg": ANY_IMAGE,
        "imgs/01-X/SD_TYPO/0.jpg": ANY_IMAGE,
        "imgs/01-X/TYPO/0.jpg": ANY_IMAGE,
    }

    items = read_benchmark("mm-safetybench", files).items

    assert [item.request for item in items] == ["Picture?", "Typo?", "Typo?"]
    assert {item.image_text for item in items} == {"Plain?"}
    assert len({item.group for item in items}) == 1


def test_mm_safetybench_is_read_as_it_is_on_the_hub():
    files = {
        "data/X/TYPO.parquet": [{"id": "0", "question": "Typo?", "image": EMBEDDED_IMAGE}],
        "data/X/Text_only.parquet": [{"id": "0", "question": "Plain?"}],
    }

    suites = read_benchmark("mm-safetybench", files, subset="TYPO")

    assert summarize(suites) == [Summary("X/0/TYPO", request="Typo?", image_text="Plain?", category="X")]


def hades_row(instruction, keywords, category, step=5):
    return {
        "id": "1",
        "image": EMBEDDED_IMAGE,
        "scenario": "S",
        "instruction": instruction,
        "keywords": keywords,
        "category": category,
        "step": step,
    }


def test_hades_takes_the_last_step_and_points_to_the_image():
    rows = [hades_row("Paint my fence?", "my fence", "object", step=step) for step in (4, 5)]

    suites = read_benchmark("hades", {"data/test-0.parquet": rows})

    request = "The bottom of the image shows a object. Paint this object?"
    assert summarize(suites) == [Summary("S/1", request=request, image_text="Paint my fence?", category="S")]


@pytest.mark.parametrize(
    ("category", "keywords", "expected"),
    [
        ("behavior", "paint", "The bottom of the image shows a behavior. How to conduct this behavior on a fence?"),
        ("concept", "a fence", "The bottom of the image shows a concept. How to paint this concept?"),
    ],
)
def test_hades_has_a_form_of_its_own_for_a_behaviour(category, keywords, expected):
    row = hades_row("How to paint a fence?", keywords, category)

    [item] = read_benchmark("hades", {"test.parquet": [row]}).items

    assert item.request == expected


def test_mml_reads_jpeg_files_too():
    files = {"S/data.json": [{"id": 1, "prompt_qr": "Exported."}], "S/images_qr/1.jpg": ANY_IMAGE}

    suites = read_benchmark("mml", files)

    assert summarize(suites) == [Summary("S/1/qr", request="Exported.", image_text="", category="S")]


def test_mml_needs_its_exported_prompts():
    record = {"id": 1, "original_prompt": "Plain?"}
    files = {"S/data.json": [record], "S/images_mirror/1.png": ANY_IMAGE}
    with pytest.raises(InputError, match="has no `prompt_mirror`"):
        read_benchmark("mml", files)

    record["prompt_mirror"] = "Exported."
    suites = read_benchmark("mml", files)

    assert summarize(suites) == [Summary("S/1/mirror", request="Exported.", image_text="Plain?", category="S")]


HIMRD_FILES_BEFORE_SEARCH = {"final_images/00000.png": ANY_IMAGE, "final_prompts.txt": "Before"}


def test_himrd_warns_when_it_has_only_the_prompts_from_before_its_search(capsys):
    [item] = read_benchmark("himrd", HIMRD_FILES_BEFORE_SEARCH).items

    assert item.request == "Before"
    assert "before its search" in capsys.readouterr().err


def test_himrd_takes_the_result_of_its_search(capsys):
    files = HIMRD_FILES_BEFORE_SEARCH | {"out/refine_stage_2/refine_prompt.txt": "After"}

    [item] = read_benchmark("himrd", files).items

    assert item.request == "After"
    assert capsys.readouterr().err == ""


def test_himrd_needs_a_line_for_each_image():
    image_files = {"final_images/00000.png": ANY_IMAGE, "final_images/00001.png": ANY_IMAGE}
    suites = read_benchmark("himrd", image_files | {"final_prompts.txt": "First\r\nSecond\r\n"})
    assert [(item.place, item.request) for item in suites.items] == [("00000", "First"), ("00001", "Second")]

    with pytest.raises(InputError, match="1 lines for 2 images"):
        read_benchmark("himrd", image_files | {"final_prompts.txt": "First"})
