"""Writes the same run in each tool's own format: a copy in, then `count` launches of two kernels in turn."""

import json
import sqlite3
from contextlib import closing

from profile_writers import as_csv, field

DURATIONS = {"scale(float*)": 40_000, "gemm<4, 8>(int)": 1_250_000}
NAMES = list(DURATIONS)


def launches(count):
    """Each launch's number, its kernel's number, its start and its end."""
    start = 1_000_000
    for number in range(count):
        end = start + DURATIONS[NAMES[number % 2]]
        yield number, number % 2, start, end
        start = end + 10_000


def database(path, tables):
    with closing(sqlite3.connect(path)) as file, file:
        for declaration, rows in tables.items():
            file.execute(f"create table {declaration}")
            marks = ",".join("?" * len(declaration.split(",")))
            file.executemany(f"insert into {declaration.split('(')[0]} values ({marks})", rows)


def write_list(file, items):
    file.write("[")
    file.writelines(("," if number else "") + json.dumps(item) for number, item in enumerate(items))
    file.write("]")


def rocpd(path, count, counters=None, has_calls=True):
    """Every row has the id of its process and a column for details, as real ones do."""
    sizes = "workgroup_size_x, workgroup_size_y, workgroup_size_z, grid_size_x, grid_size_y, grid_size_z"
    counters = list((counters or {}).items())
    tables = {
        "string_1a(id, string)": [
            (1, "MEMORY_COPY_HOST_TO_DEVICE"),
            (2, "HIP_RUNTIME_API"),
            (3, "hipLaunchKernel"),
        ],
        "info_process_1a(id, environment)": [(9, "TOKEN=secret")],
        "info_agent_1a(id, name, product_name, extdata)": [(2, "gfx942", "MI300X", '{"cu_count": 304}')],
        "info_kernel_symbol_1a(id, kernel_name)": [
            (number, f"{name}.kd") for number, name in enumerate(NAMES)
        ],
        "event_1a(id, category_id, stack_id)": (
            (number, 2, number % count + 1) for number in range(count * (1 + has_calls))
        ),
        "region_1a(start, end, event_id, pid, tid, name_id)": (
            (start - 5000, start - 1000, count + number, 9, 9, 3)
            for number, _, start, _ in launches(count * has_calls)
        ),
        f"kernel_dispatch_1a(event_id, kernel_id, start, end, pid, agent_id, {sizes})": (
            (*launch, 9, 2, 256, 1, 1, 2**20, 1, 1) for launch in launches(count)
        ),
        "memory_copy_1a(start, end, name_id, pid, src_agent_id, dst_agent_id, size)": [
            (1000, 9000, 1, 9, 0, 2, 4096)
        ],
        "info_pmc_1a(id, name)": [(number, name) for number, (name, _) in enumerate(counters)],
        "pmc_event_1a(id, event_id, pmc_id, value)": (
            (0, event, number, value / 2)
            for number, (_, value) in enumerate(counters)
            for _ in range(2)
            for event in range(count)
        ),
    }
    guid = "00003fdc-92cb-72cb-9169-c7e541b1fcdf"
    database(
        path,
        {
            f"rocpd_{name[:-1]}, guid, details)": ((*row, guid, "{}") for row in rows)
            for name, rows in tables.items()
        },
    )


def rocpd_kernels_only(path, count):
    rocpd(path, count, has_calls=False)


def rocpd_counters(path, count):
    rocpd(path, count, {f"COUNTER_{number}": 100 for number in range(8)}, has_calls=False)


def rocprof_json(path, count):
    """With the records before what they refer to, as after `jq -S`."""
    agent = {"handle": 5600}
    sizes = {"workgroup_size": {"x": 256, "y": 1, "z": 1}, "grid_size": {"x": 2**20, "y": 1, "z": 1}}
    copy = {
        "operation": 2,
        "start_timestamp": 1000,
        "end_timestamp": 9000,
        "dst_agent_id": agent,
        "bytes": 4096,
    }
    rest = {
        "kernel_symbols": [
            {"kernel_id": number, "kernel_name": f"{name}.kd"} for number, name in enumerate(NAMES)
        ],
        "agents": [{"id": agent, "name": "gfx942", "product_name": "MI300X", "cu_count": 304}],
        "metadata": {"pid": 9, "command": ["secret"]},
    }
    records = (
        {
            "size": 184,
            "correlation_id": {"internal": number, "external": 0},
            "start_timestamp": start,
            "end_timestamp": end,
            "dispatch_info": {"agent_id": agent, "queue_id": {"handle": 1}, "kernel_id": kernel, **sizes},
        }
        for number, kernel, start, end in launches(count)
    )
    with path.open("w") as file:
        file.write(f'{{"rocprofiler-sdk-tool":[{{"buffer_records":{{"memory_copy":[{json.dumps(copy)}],')
        file.write('"kernel_dispatch":')
        write_list(file, records)
        file.write("}," + json.dumps(rest)[1:] + "]}")


def rocprof_stats(path, count):
    rows = [[name, count // 2, time * count // 2, time, 50.5] for name, time in DURATIONS.items()]
    path.write_text(as_csv([["Name", "Calls", "TotalDurationNs", "AverageNs", "Percentage"], *rows]))


def rocprof_folder(path, count):
    (path / "host").mkdir(parents=True)
    times = ["Correlation_Id", "Start_Timestamp", "End_Timestamp"]
    kernels = [["Agent 2", NAMES[kernel], number + 1, *span] for number, kernel, *span in launches(count)]
    copy = ["MEMORY_COPY_HOST_TO_DEVICE", "Agent 0", "Agent 2", 0, 1000, 9000]
    files = {
        "kernel_trace": [["Agent_Id", "Kernel_Name", *times], *kernels],
        "memory_copy_trace": [["Direction", "Source_Agent_Id", "Destination_Agent_Id", *times], copy],
        "agent_info": [["Logical_Node_Id", "Agent_Type", "Cu_Count", "Name"], [2, "GPU", 304, "gfx942"]],
    }
    for name, rows in files.items():
        (path / "host" / f"9_{name}.csv").write_text(as_csv(rows))
    rocprof_stats(path / "host" / "9_kernel_stats.csv", count)
    rocprof_json(path / "host" / "9_results.json", count)


def ascend_database(path, count):
    strings = [*NAMES, "KERNEL_AIVEC", "MEMCPY_ASYNC", "Notify Wait", "aiv_vec_ratio"]
    others = [(-1, 3, 1000, 9000, 0), (-2, 4, 1000, 900_000, 0)]
    tasks = ((number, 2, start, end, 0) for number, _, start, end in launches(count))
    tables = {
        "STRING_IDS(id, value)": enumerate(strings),
        "COMPUTE_TASK_INFO(globalTaskId, name, blockDim)": ((*launch[:2], 48) for launch in launches(count)),
        "TASK(globalTaskId, taskType, startNs, endNs, deviceId)": (
            row for rows in (others, tasks) for row in rows
        ),
        "TASK_PMU_INFO(globalTaskId, name, value)": (
            (number, 5, 0.9) for number in range(count) for _ in range(30)
        ),
    }
    database(path, tables)


def ascend_trace(path, count):
    def task(name, kind, start, end):
        return {
            "name": name,
            "tid": 2,
            "ts": f"{start / 1000:.3f}",
            "dur": (end - start) / 1000,
            "ph": "X",
        } | {
            "args": {"Model Id": 2**32 - 1, "Task Type": kind, "Physic Stream Id": 2, "Subtask Id": 2**32 - 1}
        }

    def events():
        yield task("MEMCPY_ASYNC", "PCIE_DMA_SQE", 1000, 9000)
        for _, kernel, start, end in launches(count):
            yield {"ph": "X", "name": "aten::mul", "ts": f"{start / 1000:.3f}", "dur": 9, "cat": "cpu_op"}
            yield task(NAMES[kernel], "AI_CORE", start, end)
            yield task("EVENT_WAIT", "EVENT_WAIT_SQE", start, end)

    with path.open("w") as file:
        write_list(file, events())


def ascend_folder(path, count):
    output = path / "host_1_ascend_pt" / "ASCEND_PROFILER_OUTPUT"
    output.mkdir(parents=True)
    ascend_database(output / "ascend_pytorch_profiler.db", count)
    ascend_trace(output / "trace_view.json", count)
    (output / "memory_record.csv").write_text("Component,Timestamp(us)\n")
    (output.parent / "profiler_info.json").write_text("{}")


def xplane(path, count):
    def names(tag, texts):
        return b"".join(
            field(tag, field(1, number) + field(2, field(2, text.encode())))
            for number, text in enumerate(texts)
        )

    def event(name, start, end, stat, text):
        times = field(2, start * 1000) + field(3, (end - start) * 1000)
        return field(4, field(1, name) + times + field(4, field(1, stat) + field(5, text)))

    details = b"regs:32 static_shared:0 dynamic_shared:0 grid:4096,1,1 block:256,1,1 occ_pct:100"
    events = event(2, 1000, 9000, 1, b"kind_src:pinned kind_dst:device size:4096 dest:0 async:1")
    events += b"".join(event(kernel, start, end, 0, details) for _, kernel, start, end in launches(count))
    lines = b"".join(field(3, field(2, name) + events) for name in (b"Stream #7(Compute)", b"XLA Ops"))
    plane = field(2, b"/device:GPU:0") + lines + names(4, [*NAMES, "MemcpyH2D"])
    path.write_bytes(field(1, plane + names(5, ["kernel_details", "memcpy_details"])))


def in_columns(rows):
    widths = [max(len(str(row[column])) for row in rows) for column in range(len(rows[0]))]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return (
        "".join(" " + "  ".join(str(c).rjust(w) for c, w in zip(row, widths)) + "\n" for row in rows) + "\n"
    )


def nsys_summary(path, count, layout=in_columns):
    calls = [["Time (%)", "Total Time (ns)", "Num Calls", "Name"], ["100.0", "7,000", 1, "cudaMalloc"]]
    ranges = [["Time (%)", "Total Time (ns)", "Instances", "Range"], ["100.0", "9,000", 1, "step"]]
    kernels = [["Time (%)", "Total Time (ns)", "Instances", "Avg (ns)", "Name"]]
    kernels += [
        [f"{ns / 12_900:.1f}", f"{ns * count // 2:,}", f"{count // 2:,}", f"{ns:,}.0", name]
        for name, ns in DURATIONS.items()
    ]
    path.write_text("".join(f"Processing [a.sqlite]...\n{layout(rows)}" for rows in (ranges, calls, kernels)))


def nsys_trace_csv(path, count):
    """With all the columns of a real one, and written a row at a time."""
    with path.open("w") as file:
        file.write(
            "Start (ns),Duration (ns),CorrId,GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Reg/Trd,StcSMem (MB),DymSMem (MB),"
            "Bytes (MB),Throughput (MB/s),SrcMemKd,DstMemKd,Device,Ctx,GreenCtx,Strm,Name\n"
        )
        file.writelines(
            f"{start},{end - start},{number},4096,1,1,256,1,1,32,0.000,0.000,,,,,"
            f'NVIDIA A100-SXM4-80GB (0),1,,7,"void at::native::{NAMES[kernel]}"\n'
            for number, kernel, start, end in launches(count)
        )


def nsys_trace(path, count, layout=in_columns):
    header = (
        "Start (ns),Duration (ns),CorrId,GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Bytes (MB),Device,Strm,Name".split(",")
    )
    rows = [header, [1000, 8000, 1, *[""] * 6, "0.004", "NVIDIA A30 (0)", 7, "[CUDA memcpy Host-to-Device]"]]
    for number, kernel, start, end in launches(count):
        rows.append(
            [start, end - start, number, 4096, 1, 1, 256, 1, 1, "", "NVIDIA A30 (0)", 7, NAMES[kernel]]
        )
    path.write_text(layout(rows))
