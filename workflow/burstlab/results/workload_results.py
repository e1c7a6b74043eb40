"""The columns of a workload's results, whether burstlab or another tool measured them.

A row is one timed phase of all processes together:

- `workload` is its name, such as `stream` or `ior-easy`.
- `operation` is one of `DATA_OPERATIONS`, `METADATA_OPERATIONS` or a tool's own word.
- `setting` is `key=value;key=value`, with all that makes two results unlike.
- `job` is the allocation, or the start of the tool. Jobs are the samples of every test.
- `bytes_per_s` is empty for metadata. `ops_per_s` counts calls, files or directories.
- `cached` is true unless the result is known to have reached the servers.
- `status` is `ok` or `failed`, and `source` is `burstlab` or the tool's name.
"""

from burstlab.formats.plan import DATA_OPERATIONS, METADATA_OPERATIONS

__all__ = ["DATA_OPERATIONS", "METADATA_OPERATIONS", "RESULT_COLUMNS"]

RESULT_COLUMNS = (
    "system:text workload:text operation:text setting:text job:text start:text seconds bytes:int "
    "operations:int bytes_per_s ops_per_s latency_p50_s latency_p99_s nodes:int processes:int "
    "cached:bool status:text source:text"
)
