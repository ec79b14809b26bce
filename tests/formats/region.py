"""The shared region's layout, as C expressions with the values that the compiler gives them."""

import json
import re
import subprocess
from pathlib import Path

from .cache_folder import SAMPLES

ROOT = Path(__file__).parents[2]
# Each file, with the types in it that lie in the region.
TYPES = {
    "fuse/session/region.c": "region",
    "fuse/session/slots.c": "slot_record",
    "fuse/session/handshake.h": "handshake",
    "fuse/tables/slab.h": "slab_header",
    "fuse/tables/records.h": "record file node link handle_record lock_record file_flags "
    "node_flags handle_state handle_flags",
    "daemon/contract.h": "contract contract_list contract_slot",
    "include/cache/counters.h": "counter",
    "cache/usage/rows.h": "row_record rows_record",
    "cache/usage/usage.c": "usage_record",
    "include/fuse/region.h": "region_part",
}
# Appending to the other structures moves nothing. A handle ends with the machine's struct stat.
STRIDES = [f"sizeof(struct {name})" for name in ("slot_record", "file", "node", "lock_record")]
STRIDES += ["sizeof(struct handle_record) - sizeof(struct stat)"]
STRIDES += [f"{size}_LINK_BYTES" for size in ("SHORT", "MEDIUM", "LONG", "FULL")]
STRIDES += "LINK_CLASSES SLOT_COUNT SLOT_SMALL_BYTES".split()
STRIDES += "LARGE_STRIDE_BYTES LARGE_LEAD_BYTES RECORDS_ROOM_BYTES HANDSHAKE_ROOM_BYTES".split()


def _expressions_of(path, name):
    text = re.sub(r"/\*.*?\*/", "", (ROOT / path).read_text(), flags=re.DOTALL)
    kind, body = re.search(rf"(struct|enum) {name} {{(.*?)\n}};", text, re.DOTALL).groups()
    if kind == "enum":
        values = re.findall(r"^\s*(\w+)", body, re.MULTILINE)
        form = "part_offset({})" if name == "region_part" else "{}"
        return [form.format(value) for value in values if not value.endswith("_COUNT")]
    members = re.findall(r"(\w+)(?:\[[^;]*\])?;", body)
    return [f"offsetof(struct {name}, {member})" for member in members if member != "spare"]


def measure(expressions, folder):
    includes = "".join(f'#include "{ROOT / path}"\n' for path in TYPES)
    prints = "".join(f'printf("%llu\\n", (unsigned long long)({each}));\n' for each in expressions)
    (folder / "probe.c").write_text(f"{includes}#include <stdio.h>\nint main(void) {{\n{prints}}}")
    flags = subprocess.check_output(["pkg-config", "--cflags", "fuse3"], text=True).split()
    flags += ["-D_GNU_SOURCE", "-DFUSE_USE_VERSION=35", f"-I{ROOT}/include"]
    flags += ["-ffunction-sections", "-Wl,--gc-sections"]
    subprocess.run(["cc", *flags, "probe.c"], cwd=folder, check=True)
    values = subprocess.check_output([folder / "a.out"]).split()
    return dict(zip(expressions, map(int, values), strict=True))


def sample_path(folder):
    versions = measure(["REGION_VERSION", "CONTRACT_VERSION"], folder).values()
    return SAMPLES / "region-{}-{}.json".format(*versions)


def store(folder):
    expressions = list(STRIDES)
    for path, names in TYPES.items():
        for name in names.split():
            expressions += _expressions_of(path, name)
    sample_path(folder).write_text(json.dumps(measure(expressions, folder), indent=1) + "\n")
