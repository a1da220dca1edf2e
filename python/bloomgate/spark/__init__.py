"""The dataset jobs on PySpark DataFrames, with the answers of a single machine.

The Rust kernels hash, shingle and verify, through `mapInArrow`. Spark shuffles, spills and retries.
"""

try:
    import pyarrow  # noqa: F401
    import pyspark  # noqa: F401
except ImportError as error:
    raise ImportError(f"bloomgate.spark needs {error.name}; install bloomgate[spark]") from error

from ._contamination import ContaminationResult, contamination
from ._fingerprint import fingerprint
from ._leakage import LeakageResult, leakage
from ._prep import PrepResult, prep

__all__ = ["ContaminationResult", "LeakageResult", "PrepResult", "contamination", "fingerprint", "leakage", "prep"]
