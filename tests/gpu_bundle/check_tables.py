"""A share of the primitives' tables, each row against the reference kernels."""

import os
import subprocess
import sys
from xml.etree import ElementTree

from common import HERE, expect, finish


def main(shard, shards):
    variables = {"MXCORE_CUDA_PLUGIN": HERE / "site/mxcore_cuda/libmxcore_cuda.so", **os.environ}
    variables |= {"GTEST_SHARD_INDEX": shard, "GTEST_TOTAL_SHARDS": shards}
    program = HERE / "site/mxcore/lib/test_gpu_tables"
    status = subprocess.run([program, "--gtest_output=xml:report.xml"], env=variables, check=False).returncode
    expect(os.path.exists("report.xml"), f"the tables ended with status {status}, and without a report")

    cases = list(ElementTree.parse("report.xml").iter("testcase"))
    failed = [f"{case.get('classname')}.{case.get('name')}" for case in cases if case.find("failure") is not None]
    expect(not failed, f"{len(failed)} of {len(cases)} tests failed: {', '.join(failed)}")
    expect(status == 0, f"the tables ended with status {status}")
    passed = sum(case.get("result") == "completed" for case in cases)
    expect(passed > 0, f"none of {len(cases)} tests ran")
    finish(f"{passed} tests passed, {len(cases) - passed} skipped")


if __name__ == "__main__":
    main(*sys.argv[1:])
