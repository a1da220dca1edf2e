"""A real cluster of two executor processes, on loopback."""

import os
import sys

import pytest
from pyspark.sql import SparkSession

ENVIRONMENT = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost", "PYSPARK_PYTHON": sys.executable}
SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "2",
    # Small, so that groups lie across batches.
    "spark.sql.execution.arrow.maxRecordsPerBatch": "700",
}


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    os.environ.update(ENVIRONMENT)
    start = os.getcwd()
    os.chdir(tmp_path_factory.mktemp("spark"))
    session = SparkSession.builder.master("local-cluster[2,1,2048]").config(map=SETTINGS).getOrCreate()
    os.chdir(start)
    yield session
    session.stop()


@pytest.fixture(autouse=True)
def empty_cache(request):
    yield
    if "session" in request.fixturenames:
        request.getfixturevalue("session").catalog.clearCache()


@pytest.fixture
def spark_environment():
    return os.environ | ENVIRONMENT
