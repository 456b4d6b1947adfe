"""`simulate` and `export`, which read and write block hashes."""

from tests.golden import logs
from tests.readers import exports


def test_simulate_a_log(golden):
    log = logs.write(logs.timed(logs.requests(conversations=4), seconds=30))
    command = f"simulate {log} --model model --capacity 1500 --capacity 4k --ttl 1m --replicas 2"
    golden.run(command)
    golden.run(f"{command} --json")
    golden.run(f"simulate {log}")
    golden.assert_unchanged()


def test_simulate_a_mooncake_trace(golden):
    options = "--capacity 4k --capacity 12k --ttl 1m --ttl 5m --replicas 3"
    command = f"simulate {logs.mooncake_trace()} {options}"
    golden.run(command)
    golden.run(f"{command} --json")
    golden.run(f"{command} --cache lru --json")
    golden.run(f"{command} --cache sglang", exits=2)
    golden.assert_unchanged()


def test_simulate_other_traces(golden):
    blocks = [[1, 2], [1, 2, 3], [4, 2, 3], [1, 2, 3, 5]]
    bailian = [
        {"chat_id": at, "parent_chat_id": -1, "timestamp": 10 * at}
        | {"input_length": 16 * len(ids), "hash_ids": ids}
        for at, ids in enumerate(blocks)
    ]
    calls = [{"t": 10 * at, "in": 64 * len(ids), "hash_ids": ids} for at, ids in enumerate(blocks)]
    golden.run(f"simulate {logs.write(bailian, 'bailian.jsonl')} --json")
    weka = [{"block_size": 64, "requests": calls}] * 2
    golden.run(f"simulate {logs.write(weka, 'weka.jsonl')} --json")
    golden.assert_unchanged()


def test_export(golden):
    log = logs.write(logs.exported(exports.plain))
    golden.run(f"export {log} --salt pepper")
    golden.run(f"export {log} --salt pepper --model model --block-size 256 --output trace.jsonl")
    golden.show("trace.jsonl", str)
    golden.run("simulate trace.jsonl")
    golden.run(f"export {log} --output {log}", exits=2)
    golden.assert_unchanged()
