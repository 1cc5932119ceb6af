"""One large period in one process, on all cores and on Dask: `python -m benchmarks.cluster`."""

import os
import signal
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from distributed import Client, LocalCluster

from benchmarks.commands import MONITOR, variables_for
from benchmarks.loans import write_register


def refresh(scratch: Path, name: str, **settings: str) -> tuple[float, bytes]:
    """The time of a first refresh in a new home, and its export."""
    variables = variables_for(scratch / name) | settings
    start = time.perf_counter()
    subprocess.run([MONITOR, "--quiet", "refresh", scratch / "inbox"], env=variables, check=True)
    seconds = time.perf_counter() - start
    return seconds, subprocess.check_output([MONITOR, "export"], env=variables)


def kill_a_busy_worker(client: Client, killed: list[int]) -> None:
    process_ids = client.run(os.getpid)
    while not (busy := [worker for worker, tasks in client.processing().items() if tasks]):
        time.sleep(0.01)
    killed.append(process_ids[busy[0]])
    os.kill(killed[0], signal.SIGKILL)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch, killed = Path(folder), []
        (book := scratch / "inbox/loans/simulated").mkdir(parents=True)
        write_register(book / "loans.csv", 1_000, 4_000_000)
        refresh(scratch, "warm-up")
        results = {"one process": refresh(scratch, "one", MONITOR_WORKERS="1")}
        results["local cores"] = refresh(scratch, "cores")
        options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
        with (
            LocalCluster(n_workers=os.cpu_count(), **options) as cluster,
            Client(cluster) as client,
        ):
            address = {"MONITOR_DASK_SCHEDULER": cluster.scheduler_address}
            results["Dask"] = refresh(scratch, "dask", **address)
            threading.Thread(target=kill_a_busy_worker, args=(client, killed), daemon=True).start()
            result = refresh(scratch, "killed", **address)
            results[f"Dask, {len(killed)} worker killed"] = result
    alone, export = results["one process"]
    print("| Where | Time | Speed-up | Export |\n| --- | --- | --- | --- |")
    for name, (seconds, exported) in results.items():
        same = "identical" if exported == export else "**differs**"
        print(f"| {name} | {seconds:.1f} s | {alone / seconds:.2f}× | {same} |")


if __name__ == "__main__":
    main()
