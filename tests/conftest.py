"""In CI, a test that is skipped for want of a tool that ./dev installs has failed.

A skip for a GPU, for ../shared or for a slow test stays a skip.
"""

import os
import re
import signal

import pytest

# How the reasons for skips name those tools. When ./dev comes to install another, add it here.
INSTALLED_BY_DEV = re.compile(
    r"no HIP compiler|`kernwright setup` has not run|\./dev setup|scripts/setup/|this build (has no|lacks)"
    r"|LLVM's headers|no clang 22|TileLang's package|needs gpg"
    r"|^(ccache|chromium|fish|gdb|groff|meson|zsh) is not"
)


def pytest_configure():
    # A background job ignores Ctrl-C, and the programs that the tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("KERNWRIGHT_REQUIRE_TOOLS") and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if INSTALLED_BY_DEV.search(reason):
            report.outcome = "failed"
            report.longrepr = f"It was skipped for want of what ./dev installs: {reason}"
    return report
