"""The headline jobs in Spark SQL on all cores of this machine.

Usage: spark_peer.py JOB INPUT_DIR OUTPUT_DIR
Prints the seconds spent after the session has started.
"""

import importlib
import os
import sys
import time

WORDS = "SELECT doc, explode(split(value, ' ')) AS word FROM lines"
QUERIES = {
    "word-count": f"SELECT word, count(*) FROM ({WORDS}) GROUP BY word ORDER BY word",
    "inverted-index": f"""
        SELECT word, array_join(sort_array(collect_list(concat(doc, '-->', n))), '\t')
        FROM (SELECT word, doc, count(*) AS n FROM ({WORDS}) GROUP BY word, doc)
        GROUP BY word ORDER BY word""",
    "common-friends": """
        WITH e AS (SELECT substring_index(value, ':', 1) AS u,
                          explode(split(substring_index(value, ':', -1), ',')) AS f FROM lines)
        SELECT concat(a.u, '-', b.u) AS pair, array_join(sort_array(collect_list(a.f)), ',')
        FROM e a JOIN e b ON a.f = b.f AND a.u < b.u GROUP BY pair ORDER BY pair""",
    "sort": "SELECT value FROM lines ORDER BY value",
}

if __name__ == "__main__":
    job, source, target = sys.argv[1:]
    sql = importlib.import_module("pyspark.sql")
    settings = {
        "spark.master": "local[*]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "8g",
        "spark.sql.shuffle.partitions": 4 * len(os.sched_getaffinity(0)),
        # The default would make a task of every few small files.
        "spark.sql.files.openCostInBytes": 64 << 10,
        "spark.ui.enabled": False,
    }
    session = sql.SparkSession.builder.config(map=settings).getOrCreate()
    start = time.perf_counter()
    lines = session.read.text(source).selectExpr("value", "_metadata.file_name AS doc")
    lines.createTempView("lines")
    session.sql(QUERIES[job]).selectExpr("concat_ws('\t', *)").write.text(target)
    print(f"{time.perf_counter() - start:.3f}")
