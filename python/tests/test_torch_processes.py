"""Threads, forks and DistributedDataParallel. The programs are in torch_programs.py."""

import subprocess
import sys
from pathlib import Path

PROGRAMS = Path(__file__).with_name("torch_programs.py")


def run_together(*commands):
    processes = [subprocess.Popen([sys.executable, PROGRAMS, *command]) for command in commands]
    try:
        assert [process.wait(timeout=300) for process in processes] == [0] * len(processes)
    finally:
        for process in processes:
            process.kill()


def test_tiles_run_on_pytorchs_threads_and_follow_their_number():
    run_together(["threads"])


def test_python_threads_may_share_a_plan():
    run_together(["python_threads"])


def test_a_forking_data_loader():
    run_together(["data_loader"])


def test_two_ranks_train_to_the_weights_of_stock_pooling(tmp_path):
    run_together(*(["distributed", tmp_path / "rendezvous", rank] for rank in "01"))
