"""The commands and code in the docs and the examples, run outside the checkout on an installed wheel."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from helpers import lines_of, write_corpus

from xljax.cli import parse
from xljax.cli.train import parse_overrides
from xljax.data.demo import write_demo
from xljax.experiments.config import flatten, load_config
from xljax.experiments.run import checked

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
CONFIGS = sorted(path.stem for path in ROOT.glob("configs/*.py"))
# A synopsis, a published corpus, a cloud or hours of training. Such a block is checked, and not run.
NOT_RUN = re.compile(r"\b(CORPORA|CORPUS|RUN|REF|grid)\b|gs://|tfds:|init_from|embed\.vectors")

NEURAL = {"model.width": 32, "model.encoder_layers": 1, "model.decoder_layers": 1, "train.select": "loss"}
NEURAL |= {"train.steps": 10, "train.batch_tokens": 256, "data.segmentations": 1, "decode.beam": 1}
WORDS = {"embed.dim": 16, "embed.epochs": 2, "mapping.dictionary": "en-fr.txt", "mapping.refine_steps": 0}
PHRASES = WORDS | {"phrase.rounds": 1, "phrase.tuning": 0, "data.directions": "en-fr"}
UNSUPERVISED = {"train.select": "round_trip", "mono.shapes": 1, "eval.latent": "best"}
SMALL = {
    "multilingual": NEURAL,
    "bert_fused": NEURAL | {"bert.name": "bert", "bert.layer": 1},
    "context": NEURAL,
    "unmt": NEURAL | PHRASES | UNSUPERVISED,
    "mapping": WORDS,
    "pbsmt": PHRASES,
    "pseudo_corpus": PHRASES,
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands(block):
    """Its lines that call xljax, and the variables that they use."""
    lines = re.findall(r'^KEYS="[^"]*"$|^xljax .*$', block.replace("\\\n", ""), re.MULTILINE)
    return "\n".join(lines)


def arguments_of(block):
    bare = re.sub(r"[][]|\.\.\.| [<>] \S+", "", commands(block))
    script = 'xljax() { printf "%s\\0" "$@"; echo; }\n' + bare
    return [call.split("\0")[:-1] for call in subprocess.check_output(["bash", "-c", script], text=True).splitlines()]


def test_every_command_is_valid():
    calls = [call for page in PAGES for block in blocks(page, "sh") for call in arguments_of(block)]
    assert len(calls) > 40
    for arguments in map(parse, calls):
        if hasattr(arguments, "config"):
            checked(load_config(arguments.config, parse_overrides(arguments.overrides)))


def test_every_link_leads_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page.name, path, anchor)


@pytest.mark.parametrize("config", CONFIGS)
def test_the_docs_name_every_key(config):
    documented = set(re.findall(r"`([a-z_.]+)`", (ROOT / "docs/config.md").read_text()))
    assert {key for key, _ in flatten(load_config(config))} <= documented


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An environment in which xljax is only the unpacked wheel."""
    from hatchling.builders.wheel import WheelBuilder

    folder = tmp_path_factory.mktemp("wheel")
    with zipfile.ZipFile(next(WheelBuilder(str(ROOT)).build(directory=str(folder)))) as wheel:
        wheel.extractall(folder / "site")
    assert (folder / "site/xljax/py.typed").exists()
    environment = os.environ | {"PYTHONPATH": str(folder / "site")}
    where = [sys.executable, "-c", "import xljax; print(xljax.__file__)"]
    assert subprocess.check_output(where, cwd=folder, env=environment, text=True).startswith(str(folder))
    return environment


@pytest.fixture(scope="module")
def desk(tmp_path_factory, tiny_bert, installed):
    """A user's folder with the files that the docs name, after the commands of every page."""
    folder = tmp_path_factory.mktemp("desk")
    write_demo(corpus := folder / "corpus", train=200, held_out=40, mono=1500)
    write_corpus(corpus, {"mono.en": lines_of(corpus / "mono.en") + ["house"] * 20})
    shutil.copytree(tiny_bert, folder / "bert")
    names = {"input.ja": "test.ja", "input.en": "test.en", "reference.vi": "test.vi", "en-fr.txt": "lexicon.en-fr"}
    for name, origin in (names | {"mono.en": "mono.en", "mono.fr": "mono.fr"}).items():
        shutil.copy(corpus / origin, folder / name)
    rows = zip(*([side, *lines_of(corpus / f"train.{side}")] for side in ("ja", "vi")), strict=True)
    write_corpus(folder, {"pairs.tsv": map("\t".join, rows)})

    cases = (
        f"'train --config={name}') set -- \"$@\" {' '.join(f'--config.{k}={v}' for k, v in keys.items())};;"
        for name, keys in SMALL.items()
    )
    shrunk = f"""xljax() {{
        case "$1 $2" in {" ".join(cases)}
            embed*) set -- "$@" --dim 16 --epochs 2;;
            map*) set -- "$@" --dictionary en-fr.txt;;
        esac
        "{sys.executable}" -c 'import sys, xljax.cli; sys.exit(xljax.cli.main())' "$@"
    }}"""
    scripts = [commands(block) for page in PAGES for block in blocks(page, "sh") if not NOT_RUN.search(block)]
    distinct = dict.fromkeys(line for script in scripts for line in re.split(r"\n| && ", script))
    subprocess.run(["bash", "-exc", "\n".join([shrunk, *distinct])], cwd=folder, env=installed, check=True)
    return folder


@pytest.mark.slow
def test_the_commands_run_every_config_by_name(desk):
    runs = [path.parent for path in desk.glob("runs/*/report.html")]
    assert len(runs) == len(CONFIGS) and all(json.loads((run / "results.json").read_text())["samples"] for run in runs)
    assert len(lines_of(desk / "output.vi")) == len(lines_of(desk / "input.ja"))


@pytest.mark.slow
def test_the_python_in_the_docs_runs(desk, installed):
    code = [block for page in PAGES for block in blocks(page, "python")]
    small = f"""
import functools, xljax, xljax.embeddings as e, xljax.experiments.config as c
c.load_config = lambda name, keys, load=c.load_config: load(name, keys | {NEURAL!r} | {{"data.directions": "ja-vi"}})
xljax.embed = lambda *paths, embed=xljax.embed, **_: embed(*paths, dim=16, epochs=2)
e.map_vectors = functools.partial(e.map_vectors, dictionaries={{"en": e.Dictionary.read(Path("en-fr.txt"))}})
"""
    script = "\n".join(["from pathlib import Path", small, *code, "xljax.experiments.run.checked(get_config())"])
    subprocess.run([sys.executable, "-c", script], cwd=desk, env=installed, check=True)
    assert (desk / "lm.arpa").read_text().endswith("\\end\\\n")


@pytest.mark.slow
@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_an_example_learns(example, installed, tmp_path):
    out = subprocess.check_output([sys.executable, example], cwd=tmp_path, env=installed).decode()
    assert int(re.findall(r"right: (\d+)%", out)[-1]) >= 95
