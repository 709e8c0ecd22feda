import functools
import http.server
import json
import os
import shutil
import subprocess
import threading
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from helpers import lines_of, write_corpus
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU
from sacrebleu.significance import PairedTest

from xljax import InputError
from xljax.cli import main
from xljax.experiments.report import report
from xljax.experiments.report.runs import Run
from xljax.experiments.report.scores import tables
from xljax.report.curves import curves_svg

SCRIPT = '<script>document.title="ran"</script><img src="http://127.0.0.1:9/a">'


class Page(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.texts, self._language = [], [], None
        self.feed(page.decode())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self._language = dict(attributes).get("lang")

    def handle_data(self, text):
        self.texts += [(text.strip(), self._language)] * bool(text.strip())

    def row(self, label, width):
        texts = [text for text, _ in self.texts]
        at = texts.index(label, texts.index("Test ja-vi"))
        return texts[at + 1 : at + 1 + width]


@pytest.fixture(scope="module")
def pair(trained, tmp_path_factory):
    """Two runs that differ in a few translations, with markup wherever a user's text can reach."""
    folder, references = tmp_path_factory.mktemp("runs"), lines_of(trained / "hypotheses/test.ja-vi.reference")
    sources = [SCRIPT, *lines_of(trained / "hypotheses/test.ja-vi.source")[1:]]
    for name, right in (("first", 8), ("<b>second", 5)):
        shutil.copytree(trained, folder / name, ignore=shutil.ignore_patterns("checkpoints", "data"))
        hypotheses = references[:right] + references[: right - 1 : -1]
        write_corpus(folder / name / "hypotheses", {"test.ja-vi": hypotheses, "test.ja-vi.source": sources})
    picture = f'<svg onload="alert(1)">{SCRIPT}</img><text>&lt;i&gt;</text></svg>'
    write_corpus(folder / "first/latent", {"ja-vi.best.svg": [picture]})
    return folder / "first", folder / "<b>second"


def test_a_run_leaves_a_report_that_has_its_scores_and_no_path(trained, corpus):
    raw = (trained / "report.html").read_bytes()
    page, scores = Page(raw), json.loads((trained / "results.json").read_text())["test"]["ja-vi"]
    assert page.row(trained.name, 2) == [f"{scores['bleu']:.2f}", f"{scores['chrf']:.2f}"]
    assert (lines_of(corpus / "test.ja")[0], "ja") in page.texts
    assert {"Loss", "Dev BLEU on pieces", "test ja-vi", "model.width"} <= {text for text, _ in page.texts}
    assert str(corpus.parent).encode() not in raw and f"…/{corpus.name}".encode() in raw
    assert b"Isobe" not in raw


def test_runs_are_compared_by_sacrebleus_bootstrap(pair):
    systems = [(run.name, lines_of(run / "hypotheses/test.ja-vi")) for run in pair]
    references = [lines_of(pair[0] / "hypotheses/test.ja-vi.reference")]
    _, found = PairedTest(systems, {"BLEU": BLEU(references=references)}, None, test_type="bs", n_samples=1000)()
    assert float(Page(report(pair)).row("<b>second", 3)[2].split()[0]) == pytest.approx(
        found["BLEU"][1].p_value, abs=1e-3
    )


def test_users_text_stays_text(pair, tmp_path):
    assert main(["report", *map(str, pair), "--out", str(tmp_path / "out.html")]) == 0
    raw = (tmp_path / "out.html").read_bytes()
    assert (SCRIPT, "ja") in Page(raw).texts and b"onload" not in raw
    assert {"script", "img", "b", "i"}.isdisjoint(Page(raw).tags)


def test_an_unfinished_run_has_its_curves_and_another_folder_is_refused(trained, tmp_path):
    with pytest.raises(InputError, match="not a run folder"):
        report([tmp_path])
    for name in ("run.json", "config.json", "metrics.jsonl"):
        shutil.copy(trained / name, tmp_path)
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"step": 150, "tra')
    texts = [text for text, _ in Page(report([tmp_path])).texts]
    assert "This run has not finished." in texts and "Loss" in texts and "Results" not in texts


@given(st.lists(st.tuples(st.integers(0, 10**7), st.floats(-1e6, 1e6, width=32)), min_size=1, max_size=300))
def test_a_curve_stays_inside_its_picture(points):
    root = ElementTree.fromstring(curves_svg({"a": sorted(points)}))
    (line,) = (element.get("d") for element in root if element.get("stroke-width") == "2")
    for x, y in (map(float, place.split()) for place in line.split("M")[1].split("L")):
        assert 0 <= x <= int(root.get("width")) and 0 <= y <= int(root.get("height"))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_a_browser_shows_it_with_no_error_and_no_request(pair, tmp_path):
    (tmp_path / "report.html").write_bytes(page := report(pair))
    (tmp_path / "unsafe.html").write_bytes(page.replace(b"<nav>", b'<img src="a.png"><nav>'))
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    def opened(name):
        flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync dump-dom"
        flags += " disable-component-update enable-logging=stderr" + " no-sandbox" * (os.geteuid() == 0)
        command = ["chromium", *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
        command += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        address = f"http://127.0.0.1:{server.server_port}/{name}"
        return subprocess.run([*command, address], capture_output=True, timeout=120, check=True)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        shown, control = opened("report.html"), opened("unsafe.html")
        server.shutdown()
    assert requests == ["/report.html", "/unsafe.html"]
    assert b"CONSOLE" not in shown.stderr and b"CONSOLE" in control.stderr
    assert (SCRIPT, "ja") in Page(shown.stdout).texts and "script" not in Page(shown.stdout).tags


def test_a_set_that_is_named_by_its_path_keeps_only_its_last_name(tmp_path):
    results = {"contrastive": {"ja-en": {"/home/ann/my sets/test.json": {"accuracy": 0.5}}}}
    (tmp_path / "results.json").write_text(json.dumps(results))
    assert [table.title for table in tables([Run("run", tmp_path)])] == ["Contrastive ja-en …/test.json accuracy"]
