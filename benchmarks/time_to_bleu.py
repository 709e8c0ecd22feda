"""From raw text to the dev BLEU that Eole has after 30 minutes.

    python benchmarks/time_to_bleu.py CORPUS ja-vi --work DIR --peer-python PEER/bin/python

A short run gives Eole's pace, and so the steps that fit in the time. Others choose its learning rate, unless --rates
names one. Then xljax is given each of --budgets in turn, with nothing cached, until its dev BLEU is at least Eole's.
Eole's finished runs are kept in DIR and not repeated.
"""

import json
import shutil
import sys
from pathlib import Path

from whole_process import PEERS, XLJAX, parser_for, timed

PACE_STEPS, TRIAL_STEPS = 60, 400


def main():
    parser = parser_for(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("direction")
    parser.add_argument("--minutes", type=float, default=30, help="Eole's")
    parser.add_argument("--rates", type=float, nargs="+", default=[0.0015, 0.003, 0.006])
    parser.add_argument("--budgets", type=float, nargs="*", default=[6, 8, 11, 15, 30], help="ours, in minutes")
    arguments = parser.parse_args()
    if not arguments.peer_python:
        sys.exit("Eole skipped: no --peer-python")
    (source, target), work = arguments.direction.split("-"), arguments.work.resolve()
    dev_source, reference = (next(arguments.corpus.glob(f"dev.{language}*")) for language in (source, target))

    def eole(name, steps, rate, *options):
        if not (found := work / f"{name}.json").exists():
            shutil.rmtree(work / name, ignore_errors=True)
            script = arguments.peer_python, PEERS / "eole_train.py", arguments.corpus, source, target, work / name
            found.write_text(timed(*script, "--steps", steps, "--rate", rate, *options).output.splitlines()[-1])
        return json.loads(found.read_text())

    def bleu(translation):
        scores = timed(*XLJAX, "score", "--lang", target, "--ref", reference, translation, "--json")
        return json.loads(scores.output)["bleu"]

    rate, pace = arguments.rates[0], eole("pace", PACE_STEPS, arguments.rates[0], "--no-dev")
    if len(arguments.rates) > 1:
        losses = {rate: eole(f"rate-{rate}", TRIAL_STEPS, rate, "--no-dev")["loss"] for rate in arguments.rates}
        print("Eole's loss by rate:", losses)
        rate = min(losses, key=losses.get)
    steps = int((60 * arguments.minutes - pace["start_seconds"]) / pace["step_seconds"])
    eole(name := f"eole-{steps}-{rate}", steps, rate)
    wanted = bleu(work / name / "dev.out")
    print(f"Eole: dev BLEU {wanted:.2f} after {arguments.minutes:g} minutes ({steps} steps at rate {rate})", flush=True)

    for budget in arguments.budgets:
        shutil.rmtree(run := work / f"xljax-{budget:g}", ignore_errors=True)
        keys = {"data.dir": arguments.corpus, "data.directions": arguments.direction, "train.minutes": budget}
        settings = (f"--config.{key}={value}" for key, value in keys.items())
        seconds = timed(*XLJAX, "train", "--config=multilingual", f"--workdir={run}", *settings).seconds
        (work / "dev.out").write_text(timed(*XLJAX, "translate", run, stdin=dev_source).output)
        reached = bleu(work / "dev.out")
        print(f"xljax: dev BLEU {reached:.2f} after {seconds / 60:.1f} minutes, its test included", flush=True)
        if reached >= wanted:
            print(f"Sooner by {60 * arguments.minutes / seconds:.1f} times")
            return


if __name__ == "__main__":
    main()
