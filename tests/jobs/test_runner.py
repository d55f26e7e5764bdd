import os
import subprocess
import sys

import dask
import numpy as np
import psutil
import pytest
from distributed import Client

from dpdforge.jobs import Failure, Job, JobError, Runner, parcel, store
from dpdforge.model.errors import InputError, ToolError
from support import jobs


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("DPDFORGE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def runner():
    with dask.config.set({"distributed.scheduler.allowed-failures": 1}), Runner(2) as runner:
        yield runner


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log"


def test_a_job_runs_once_whatever_its_name_and_whoever_asks(runner, log):
    def wanted(name):
        first = [Job(f"{name} {n}", jobs.noted, log, 1) for n in range(2)]
        return [Job(name, jobs.noted, log, 10, *first)]

    assert runner.run(wanted("one")) == [12]
    with Runner(scheduler="tcp://127.0.0.1:0") as other:  # It has no need to connect.
        assert other.run([*wanted("other"), Job("by value", jobs.noted, log, 10, 1, 1)]) == [12, 12]
    assert log.read_text().split() == ["1", "10"]


def test_a_damaged_result_is_made_again(runner, log, cache):
    runner.run([job := Job("job", jobs.noted, log, 1)])
    (file,) = (cache / "jobs").iterdir()
    file.write_bytes(file.read_bytes()[:3])
    assert runner.run([job]) == [1]
    assert log.read_text().split() == ["1", "1"]


def test_a_failure_is_named_and_loses_nothing_else(runner, log):
    bad, good = Job("the bad one", jobs.fail), Job("good", jobs.noted, log, 2)
    with pytest.raises(JobError, match=r"the bad one: ZeroDivisionError\('on purpose'\)") as caught:
        runner.run([bad, Job("after", jobs.noted, log, 1, bad), good])
    (failure,) = caught.value.failures
    assert "in fail" in failure.traceback
    assert runner.run([good]) == [2]
    assert log.read_text().split() == ["2"]


def test_an_interrupted_run_keeps_what_had_finished(log, monkeypatch):
    chain = [Job("first", jobs.noted, log, 1)]
    chain.append(Job("second", jobs.noted, log, 2, chain[0]))
    keep = store.keep

    def keep_and_interrupt(*arguments):
        keep(*arguments)
        raise KeyboardInterrupt

    before = set(psutil.Process().children())
    with Runner(1) as runner:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(store, "keep", keep_and_interrupt)
            runner.run(chain)
        assert set(psutil.Process().children()) <= before
        assert runner.run(chain) == [1, 3]
    assert log.read_text().split() == ["1", "2"]


def test_jobs_that_share_an_array_run_side_by_side(runner, tmp_path):
    (folder := tmp_path / "meeting").mkdir()
    array = np.ones(1 << 21)
    one, other = runner.run([Job(name, jobs.meet, folder, name, array) for name in "ab"])
    assert len({one, other, os.getpid()}) == 3


def test_a_large_array_is_sent_once_and_no_job_can_change_it(runner, monkeypatch):
    sent, submit = [], Client.submit

    def counting(client, function, *arguments, **options):
        sent.extend(len(each) for each in arguments if isinstance(each, bytes))
        return submit(client, function, *arguments, **options)

    monkeypatch.setattr(Client, "submit", counting)
    array = np.ones(100_000)
    assert runner.run([Job("job", jobs.spoil, array, tag) for tag in range(5)]) == [1e5] * 5
    assert array.nbytes < sum(sent) < 1.1 * array.nbytes


def test_a_dead_worker_is_replaced_and_only_a_job_that_keeps_killing_fails(runner, tmp_path, log):
    assert runner.run([Job("unlucky", jobs.crash_once, tmp_path / "marker")]) == ["survived"]
    others = [Job("other", jobs.noted, log, n) for n in range(3)]
    failure, *results = runner.attempt([Job("deadly", jobs.crash), *others])
    assert str(failure).startswith("deadly: 2 workers died")
    assert results == [0, 1, 2]


def test_workers_that_cannot_start_are_an_error(log, monkeypatch):
    monkeypatch.setattr(sys, "executable", "false")
    with Runner(1) as runner, pytest.raises(ToolError, match="could not start"):
        runner.run([Job("job", jobs.noted, log, 1)])


SCRIPT = """
import os, psutil
from dpdforge.jobs import Job, Runner

def listening():
    both = psutil.Process(), psutil.Process().parent()
    return {each.laddr.ip for process in both for each in process.net_connections()}, os.getpid()

print("started")
with Runner(1) as runner:
    addresses, worker = runner.run([Job("look", listening)])[0]
    print(*addresses, worker, flush=True)
    os._exit(0)
"""


def test_a_plain_script_runs_once_on_loopback_and_leaves_no_worker(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    # The worker holds the script's standard error, so this returns only when both have ended.
    done = subprocess.run(
        [sys.executable, tmp_path / "script.py"], capture_output=True, text=True, timeout=300
    )
    assert done.stdout.split()[:-1] == ["started", "127.0.0.1"], done.stderr


def test_a_scheduler_that_stops_is_named(tmp_path, log):
    with jobs.cluster_on_loopback(0, tmp_path) as (cluster, _):
        address = cluster.scheduler_address
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}),
        pytest.raises(ToolError, match=f"cannot reach a Dask scheduler at {address}"),
    ):
        Runner(scheduler=address).run([Job("job", jobs.noted, log, 1)])


def test_a_worker_of_another_version_refuses():
    content, _ = parcel.pack((abs, (-1,), {}))
    failure = parcel.execute("job", "0.0.1", content, {})
    assert isinstance(failure, Failure) and "install 0.0.1 there" in failure.reason


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 0}, "workers is 0"),
        ({"scheduler": "127.0.0.1"}, "such as tcp://HOST:8786"),
        ({"scheduler": ""}, "such as tcp://HOST:8786"),
        ({"workers": 2, "scheduler": "127.0.0.1:8786"}, "drop --workers or --scheduler"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        Runner(**options)
