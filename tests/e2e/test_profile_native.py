"""The host's lines in C++, with the real agent on a pretend GPU."""

import subprocess
from pathlib import Path

import pytest
from harness import report
from pretend_gpu import GPU, STAND_IN, needs_agent

pytestmark = needs_agent

# A launch passes through the two functions that nvcc would make for the kernel.
SOURCE = """
#include <stdlib.h>
#include <unistd.h>
extern "C" void stand_in_start();
extern "C" void stand_in_launch(const char*, unsigned, unsigned, unsigned, bool);
void scale(const char* name);
int main(int argc, char**) {
  stand_in_start();
  for (int step = 0; step < 12; ++step) {
    scale("a");  // a
    scale("b");  // b
    if (argc > 1) usleep(10000);  // sleeps
    for (int i = 0; argc == 1 && i < 1500000; ++i) rand();  // computes
  }
}
#line 1 "/tmp/tmpxft_0000_host.cudafe1.stub.c"
void __device_stub__Z5scalev(const char* name) { stand_in_launch(name, 1024, 200, 0, false); }
#line 30 "host.cc"
void scale(const char* name) { __device_stub__Z5scalev(name); }
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def profile(flags, *arguments):
    Path("host.cc").write_text(SOURCE)
    subprocess.run(["g++", *flags.split(), "host.cc", STAND_IN, "-o", "host"], check=True)
    return report("profile", "--set=none", "./host", *arguments, env=GPU)


def marked(location):
    return SOURCE.splitlines()[location["line"] - 1].partition("// ")[2]


@pytest.mark.parametrize("flags", ["-g -O0", "-g -O3", "-g -O2 -no-pie -fno-inline"])
def test_launches_and_a_blocked_host_have_their_lines(flags):
    result = profile(flags, "sleep")
    Path("host").unlink()
    assert report("explain", "run.kwrun")["headline"] == result["headline"]
    assert {k["name"]: marked(k["location"]) for k in result["kernels"]} == {"a": "a", "b": "b"}
    headline = result["headline"]
    assert (marked(headline["location"]), headline["os_call"]) == ("sleeps", "clock_nanosleep")


def test_a_busy_host_has_its_line():
    result = profile("-g -O2")
    if "perf_event_open" in str(result["skipped"]):
        pytest.skip("this system does not allow perf_event_open")
    assert (result["headline"]["cause"], marked(result["headline"]["location"])) == ("host-bound", "computes")


def test_without_debug_information_there_is_no_line():
    headline = profile("-O2", "sleep")["headline"]
    assert (headline["cause"], headline["location"]) == ("host-bound", None)
