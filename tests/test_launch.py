"""The launchers, run against stand-ins for gcloud, Slurm, pip and xljax."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
import tomllib
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parent.parent
LAUNCH = ROOT / "launch"
AWKWARD = ["--config=a  b", "it's", '"$HOME" `id` $(id)', "--workdir=gs://b/日本語", "", "*", "~", "a\nb;\\"]

# Notes its arguments and each signal. After a signal it lingers, as for a save, so that a second would be seen.
XLJAX = """
signals = []
for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, lambda number, _: (signals.append(number), note("signal", number)))
devices = [os.environ.get(key) for key in ("JAX_PLATFORMS", "JAX_NUM_CPU_DEVICES")]
note("xljax", {"args": args, "pid": os.getpid(), "session": os.getsid(0), "devices": devices})
deadline = time.time() + 20
while "--hold" in args and not signals and time.time() < deadline:
    time.sleep(0.01)
if signals:
    time.sleep(0.25)
    note("saved", 1)
    sys.exit(int(os.environ.get("STATUS", 128 + signals[0])))
sys.exit(int(os.environ.get("STATUS", 0)))
"""

# A slice of two workers, each a home folder. Like ssh, it hands the command to a shell as one string.
GCLOUD = """
import shutil, subprocess
assert args[:3] == ["compute", "tpus", "tpu-vm"] and "--zone=z" in args and all(map(str.isascii, args))
verb, flags = args[3], dict(word.split("=", 1) for word in args if word.startswith("--") and "=" in word)
note("gcloud", args[3:])
state = f"{HERE}/slice/state"
homes = [f"{HERE}/slice/{worker}" for worker in "01" if flags.get("--worker", "0") in ("all", worker)]
if verb == "list":
    assert not os.environ.get("OFFLINE")
    print("pod-2\\tREADY", *(["pod\\t" + open(state).read()] if os.path.exists(state) else []), sep="\\n")
elif verb == "create":
    for worker in "01":
        os.makedirs(f"{HERE}/slice/{worker}")
    open(state, "w").write("READY")
elif verb == "delete":
    shutil.rmtree(f"{HERE}/slice")
else:
    assert open(state).read() == "READY"
    for home in homes:
        if verb == "scp":
            shutil.copy(args[4], f"{home}/{args[5].removeprefix('pod:')}")
        else:
            subprocess.run(["bash", "-c", flags["--command"]], cwd=home, env=os.environ | {"HOME": home}, check=True)
"""


class Machine:
    """A folder of stand-in programs that comes first on PATH, and the notes that they leave."""

    def __init__(self, folder):
        self.folder = folder
        self.env = {"PATH": f"{folder}:{os.environ['PATH']}", "HOME": str(folder), "LC_ALL": "C.UTF-8"}
        self.program("xljax", XLJAX)

    def script(self, name, text, interpreter="/usr/bin/env bash"):
        (self.folder / name).write_text(f"#!{interpreter}\n{text}\n")
        (self.folder / name).chmod(0o755)

    def program(self, name, text):
        head = f"""import json, os, signal, sys, time
HERE, args = {str(self.folder)!r}, sys.argv[1:]
def note(name, value):
    with open(f"{{HERE}}/{{name}}.notes", "a") as file:
        file.write(json.dumps(value) + "\\n")
"""
        self.script(name, head + text, f"{sys.executable} -IS")

    def notes(self, name):
        path = self.folder / f"{name}.notes"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    def start(self, script, *args, **env):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        command = ["bash", LAUNCH / script, *args]
        return subprocess.Popen(command, env=self.env | env, cwd=self.folder, start_new_session=True, **pipes)

    def run(self, script, *args, status=0, **env):
        return finish(self.start(script, *args, **env), status)


def finish(process, status):
    output, _ = process.communicate(timeout=15)
    assert process.returncode == status, output
    return output


def until(condition):
    deadline = time.time() + 15
    while not condition():
        assert time.time() < deadline
        time.sleep(0.01)


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_shellcheck_passes():
    scripts = [path for path in LAUNCH.iterdir() if path.read_text().startswith("#!")]
    assert len(scripts) == 4
    shellcheck = shutil.which("shellcheck", path=sysconfig.get_path("scripts"))
    result = subprocess.run([shellcheck, *scripts], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


@pytest.fixture
def cloud(machine):
    machine.env |= {"TPU_NAME": "pod", "ZONE": "z"}
    machine.program("gcloud", GCLOUD)
    here = shlex.quote(str(machine.folder))
    machine.script("python3", f"mkdir -p tools/bin && cp {here}/uv tools/bin")
    machine.script("uv", f'echo "$*" >>uv.log && mkdir -p venv/bin && cp {here}/xljax venv/bin')
    return machine


def verbs(cloud):
    return [call[0] for call in cloud.notes("gcloud")]


def wait_for_workers(cloud, status):
    for worker in "01":
        log = cloud.folder / "slice" / worker / "xljax-launch/log"
        until(lambda log=log: log.exists() and f"exited with status {status} " in log.read_text())


def test_a_slice_from_creation_to_deletion(cloud):
    cloud.run("tpu.sh", "create", SPOT="1", ACCELERATOR="v5p-16", RUNTIME="r")
    assert cloud.notes("gcloud") == [
        ["create", "pod", "--accelerator-type=v5p-16", "--version=r", "--spot", "--zone=z"]
    ]
    cloud.run("tpu.sh", "install")
    base = cloud.folder / "slice/1/xljax-launch"
    assert "./source[tpu,gcs]" in (base / "uv.log").read_text()
    assert (base / "source/configs/multilingual.py").exists()

    # This returns while xljax runs, so xljax holds none of the connection's pipes.
    launcher = cloud.start("tpu.sh", "run", "--hold", *AWKWARD)
    finish(launcher, 0)
    until(lambda: len(cloud.notes("xljax")) == 2)
    started = cloud.notes("xljax")
    for process in started:
        assert process["args"] == ["train", "--hold", *AWKWARD, "--distributed"]
        assert process["session"] != launcher.pid
    assert "already running" in cloud.run("tpu.sh", "run", "--hold", status=1)

    cloud.run("tpu.sh", "stop")
    until(lambda: cloud.notes("saved"))
    assert cloud.notes("signal") == [signal.SIGTERM]
    os.kill(int((base / "pid").read_text()), signal.SIGTERM)  # The real processes tell each other.
    wait_for_workers(cloud, 143)
    assert "not running" in cloud.run("tpu.sh", "stop")

    cloud.script("tail", 'cat "${@: -1}"')
    assert cloud.run("tpu.sh", "logs").count("exited with status 143") == 2
    cloud.run("tpu.sh", "delete")
    assert not base.exists()


@pytest.mark.parametrize(("state", "first"), [("PREEMPTED", ["delete", "create"]), (None, ["create"]), ("READY", [])])
def test_resume_brings_the_slice_back(cloud, state, first):
    if state:
        for worker in "01":
            (cloud.folder / "slice" / worker).mkdir(parents=True)
        (cloud.folder / "slice/state").write_text(state)
    cloud.run("tpu.sh", "resume", *AWKWARD)
    wait_for_workers(cloud, 0)
    assert verbs(cloud) == ["list", *first, "scp", "ssh", "ssh", "ssh"]
    assert [process["args"] for process in cloud.notes("xljax")] == [["train", *AWKWARD, "--distributed"]] * 2


@pytest.mark.parametrize(("state", "offline"), [("REPAIRING", ""), ("PREEMPTED", "1")])
def test_resume_touches_nothing_when_in_doubt(cloud, state, offline):
    (cloud.folder / "slice").mkdir()
    (cloud.folder / "slice/state").write_text(state)
    cloud.run("tpu.sh", "resume", "--config=x", status=1, OFFLINE=offline)
    assert verbs(cloud) == ["list"]


def test_a_dry_run_prints_commands_that_work(cloud):
    printed = cloud.run("tpu.sh", "--dry-run", "resume", *AWKWARD, TMPDIR=str(cloud.folder))
    assert not cloud.notes("gcloud") and not list(cloud.folder.glob("*.gz"))
    (cloud.folder / "slice").mkdir()
    subprocess.run(["bash", "-ec", printed], env=cloud.env, check=True, capture_output=True)
    wait_for_workers(cloud, 0)
    assert verbs(cloud) == ["list", "delete", "create", "scp", "ssh", "ssh", "ssh"]
    assert cloud.notes("xljax")[0]["args"] == ["train", *AWKWARD, "--distributed"]


@pytest.mark.parametrize("args", [[], ["start"], ["run"], ["delete", "--dry-run"], ["resume", "--dry-run"]])
def test_a_wrong_tpu_command_runs_nothing(cloud, args):
    cloud.run("tpu.sh", *args, status=2)
    assert not cloud.notes("gcloud")


@pytest.fixture
def slurm(machine):
    machine.env |= {"SLURM_JOB_ID": "7", "SLURM_CPUS_PER_TASK": "8"}
    machine.script("srun", 'while [[ $1 == --* ]]; do shift; done; exec "$@"')
    machine.program("scontrol", "note('scontrol', args)")
    machine.program(
        "scancel",
        "assert args == ['--signal=TERM', '7']\nos.kill(json.load(open(f'{HERE}/xljax.notes'))['pid'], signal.SIGTERM)",
    )
    return machine


@pytest.mark.parametrize(("status", "requests"), [(143, [["requeue", "7"]]), (0, []), (1, [])])
def test_slurm_requeues_only_a_run_that_the_time_limit_stopped(slurm, status, requests):
    warning = re.search(r"^#SBATCH --signal=B:(\w+)@", (LAUNCH / "slurm.sbatch").read_text(), re.MULTILINE)[1]
    job = slurm.start("slurm.sbatch", "--hold", STATUS=str(status))
    until(lambda: slurm.notes("xljax"))
    job.send_signal(signal.Signals[f"SIG{warning}"])
    finish(job, status)
    assert slurm.notes("signal") == [signal.SIGTERM]
    assert slurm.notes("scontrol") == requests


def test_a_cancelled_job_saves_and_stays_cancelled(slurm):
    job = slurm.start("slurm.sbatch", "--hold")
    until(lambda: slurm.notes("xljax"))
    os.killpg(job.pid, signal.SIGTERM)
    finish(job, 143)
    assert slurm.notes("signal") == [signal.SIGTERM]
    assert not slurm.notes("scontrol")


def test_slurm_passes_on_arguments_and_a_mistake(slurm):
    slurm.run("slurm.sbatch", *AWKWARD, status=2, STATUS="2")
    assert slurm.notes("xljax")[0]["args"] == ["train", *AWKWARD, "--distributed"]
    assert not slurm.notes("scontrol")


@pytest.fixture
def local(machine):
    machine.script("python", f'[[ $1 == -c ]] && exec {shlex.quote(sys.executable)} -IS "$@"; exec xljax "$@"')
    machine.env["PYTHON"] = str(machine.folder / "python")
    return machine


@pytest.mark.parametrize(("env", "devices"), [({}, "1"), ({"DEVICES": "4"}, "4")])
def test_local_processes_share_one_coordinator(local, env, devices):
    local.run("local.sh", "3", *AWKWARD, **env)
    started = sorted(local.notes("xljax"), key=lambda process: process["args"])
    coordinator = started[0]["args"][-3]
    assert re.fullmatch(r"--coordinator=127\.0\.0\.1:[1-9]\d+", coordinator)
    assert [(process["args"], process["devices"]) for process in started] == [
        (["-m", "xljax.main", *AWKWARD, coordinator, "--processes=3", f"--process-id={i}"], ["cpu", devices])
        for i in range(3)
    ]


# A terminal sends Ctrl-C to the whole group.
@pytest.mark.parametrize(("send", "number"), [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT)])
def test_a_signal_reaches_each_local_process_once(local, send, number):
    launcher = local.start("local.sh", "2", "--hold")
    until(lambda: len(local.notes("xljax")) == 2)
    assert all(os.getpgid(process["pid"]) != launcher.pid for process in local.notes("xljax"))
    send(launcher.pid, number)
    assert launcher.wait(15) == 128 + number
    assert local.notes("saved") == [1, 1]
    assert local.notes("signal") == [number] * 2
    launcher.communicate()


def test_local_status_is_that_of_the_first_to_fail(local):
    local.script("xljax", "case ${*: -1} in *=0) sleep 0.6; touch last; exit 134 ;; *=1) exit 2 ;; esac")
    with local.start("local.sh", "3") as launcher:
        assert launcher.wait(15) == 2
        assert (local.folder / "last").exists()


@pytest.mark.parametrize("args", [[], ["0"], ["--config=x"]])
def test_local_needs_a_count(local, args):
    assert "usage" in local.run("local.sh", *args, status=2)


def read_jobset(text):
    """Checks against the models generated from JobSet's OpenAPI schema, which drop a field they do not know."""
    from kubeflow_trainer_api.models import JobsetV1alpha2JobSet

    document = yaml.safe_load(text)
    if JobsetV1alpha2JobSet.from_dict(document).to_dict() != document:
        raise ValueError("unknown field")
    return document


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("maxRestarts", "maxRestart"), ("PeriodSeconds", "Period"), ("parallelism: 4", "parallelism: four")],
)
def test_a_wrong_jobset_field_is_caught(right, wrong):
    with pytest.raises(ValueError):
        read_jobset((LAUNCH / "jobset.yaml").read_text().replace(right, wrong))


@pytest.mark.parametrize(
    ("status", "action"),
    [(2, "FailJobSet"), (143, "RestartJobSetAndIgnoreMaxRestarts"), (1, "RestartJobSet"), (134, "RestartJobSet")],
)
def test_the_jobset_is_valid_and_restarts_when_that_can_help(status, action):
    spec = read_jobset((LAUNCH / "jobset.yaml").read_text())["spec"]
    job = spec["replicatedJobs"][0]["template"]["spec"]
    # The reasons and the message are those of Kubernetes' Job controller.
    reason, message = "BackoffLimitExceeded", ""
    if any(status in rule.get("onExitCodes", {}).get("values", []) for rule in job["podFailurePolicy"]["rules"]):
        reason, message = "PodFailurePolicy", f"failed with exit code {status} matching FailJob rule at index 1"
    actions = [
        rule["action"]
        for rule in spec["failurePolicy"]["rules"]
        if reason in rule["onJobFailureReasons"]
        and any(re.search(pattern, message) for pattern in rule.get("onJobFailureMessagePatterns", [""]))
    ]
    assert [*actions, "RestartJobSet"][0] == action


@pytest.mark.parametrize(
    ("accelerator", "extras"), [("tpu", "tpu,gcs"), ("cuda", "cuda,gcs,k8s"), ("cpu", "gcs"), ("gpu", None)]
)
def test_the_image_installs_the_accelerators_extras(machine, accelerator, extras):
    machine.program("pip", "note('pip', args[-1])")
    step = re.search(r"^RUN (.*)", (LAUNCH / "Dockerfile").read_text().replace("\\\n", ""), re.MULTILINE)[1]
    result = subprocess.run(["sh", "-c", step], env=machine.env | {"ACCELERATOR": accelerator}, capture_output=True)
    assert (result.returncode, machine.notes("pip")) == ((0, [f"/opt/xljax[{extras}]"]) if extras else (2, []))


def test_the_image_gets_every_file_that_the_wheel_needs():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    project, wheel = settings["project"], settings["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = [project["readme"], *project["license-files"], *wheel["packages"], *wheel["force-include"]]
    assert {f"!{path.split('/')[0]}" for path in needed} <= set((ROOT / ".dockerignore").read_text().splitlines())
