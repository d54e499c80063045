import asyncio
import gc
import gzip
import json
import threading
import tracemalloc
from functools import partial

import httpx
import pytest

from gsgp_export.onnx_model import OnnxModel
from gsgp_export.serving import RequestLimits
from tests.serving.served import ROW, linear

SMALL = RequestLimits(max_body_mb=0.1, max_rows=3)
ONE_ROW = json.dumps({"rows": [ROW]}).encode()
FOUR_ROWS = {"name": "X", "shape": [4, 2], "datatype": "FP64", "data": [1] * 8}


@pytest.mark.parametrize(
    ("path", "body", "headers", "cause"),
    [
        ("/predict", json.dumps({"rows": [ROW] * 4}), {}, "limit of 3"),
        ("/predict", json.dumps({"rows": [[3, 2]] * 4}), {}, "limit of 3"),
        ("/predict", '{"rows": [' + "{}," * 20_000, {}, "limit of 3"),
        ("/predict", "speed,load\n" + "3,2\n" * 4, {"content-type": "text/csv"}, "limit of 3"),
        ("/predict", "speed,load\r" + "3,2\r" * 99, {"content-type": "text/csv"}, "limit of 3"),
        ("/v2/models/best/infer", json.dumps({"inputs": [FOUR_ROWS]}), {}, "limit of 3"),
        ("/predict", '{"rows": [[' + "1," * 20_000, {}, "limit of 3"),
        ("/predict", "speed,load\n3,2" + "\n" * 20_000, {"content-type": "text/csv"}, "limit of 3"),
        ("/predict", " " * 200_000, {}, "0.1 MB"),
        ("/predict", [b" " * 100_000] * 2, {}, "0.1 MB"),
        ("/predict", gzip.compress(bytes(10_000_000)), {"content-encoding": "gzip"}, "0.1 MB"),
    ],
    ids=range(11),
)
def test_too_much_is_refused(serve, path, body, headers, cause):
    reply = serve(limits=SMALL).post(path, content=body, headers=headers)
    assert reply.status_code == 413
    assert cause in reply.json()["error"]


def test_too_wide_a_row_is_refused(serve):
    reply = serve().post("/predict", json={"rows": [dict.fromkeys(map(str, range(100_001)))]})
    assert reply.status_code == 413
    assert "100,000 columns" in reply.json()["error"]


def test_a_refused_body_is_freed_without_the_garbage_collector(serve):
    async def scenario(client):
        before = tracemalloc.get_traced_memory()[0]
        for _ in range(10):
            assert (await client.post("/predict", content=chunks())).status_code == 400
        assert tracemalloc.get_traced_memory()[0] - before < 3 * len(chunk)

    async def chunks():
        yield chunk
        yield b"{"

    app, chunk = serve().app, b" " * 1_000_000
    gc.disable()
    tracemalloc.start()
    try:
        concurrently(app, scenario)
    finally:
        tracemalloc.stop()
        gc.enable()


def test_the_limit_itself_is_allowed(serve):
    client = serve(limits=SMALL)
    csv = "Readings of March\n\nspeed,load\n" + "3,2\n" * 3
    as_csv = client.post("/predict", content=csv, headers={"content-type": "text/csv"})
    as_json = client.post("/predict", json={"rows": [ROW] * 3})
    assert as_csv.json()["predictions"] == as_json.json()["predictions"] == [23] * 3


@pytest.mark.parametrize(
    ("encoding", "body", "status"),
    [("br", ONE_ROW, 415), ("gzip", ONE_ROW, 400), ("gzip", gzip.compress(ONE_ROW)[:-4], 400)],
    ids=["unknown", "plain", "cut"],
)
def test_bad_compression_is_refused(serve, encoding, body, status):
    reply = serve().post("/predict", content=body, headers={"content-encoding": encoding})
    assert reply.status_code == status


def concurrently(app, scenario):
    async def run():
        transport = httpx.ASGITransport(app)
        async with httpx.AsyncClient(transport=transport, base_url="http://test") as client:
            await asyncio.wait_for(scenario(client), 60)

    asyncio.run(run())


async def stalled_posts(client, count, body, resume):
    """Requests that have sent their body but not its end."""
    sent = asyncio.Semaphore(0)

    async def chunks():
        yield body
        sent.release()
        await resume.wait()

    posts = [asyncio.create_task(client.post("/predict", content=chunks())) for _ in range(count)]
    for _ in posts:
        await sent.acquire()
    return posts


def test_requests_past_the_in_flight_limit_are_refused_until_there_is_room(serve):
    async def scenario(client):
        resume = asyncio.Event()
        posts = await stalled_posts(client, 2, ONE_ROW, resume)
        refused = await client.post("/predict", content=ONE_ROW)
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert (await client.get("/health")).status_code == 200
        resume.set()
        assert [reply.status_code for reply in await asyncio.gather(*posts)] == [200, 200]
        assert (await client.post("/predict", content=ONE_ROW)).status_code == 200

    concurrently(serve(limits=RequestLimits(max_in_flight=2)).app, scenario)


def test_large_bodies_share_a_budget_that_spares_small_ones(serve):
    large = ONE_ROW.ljust(1 << 19)

    async def scenario(client):
        resume = asyncio.Event()
        posts = await stalled_posts(client, 8, large, resume)
        assert (await client.post("/predict", content=large)).status_code == 429
        assert (await client.post("/predict", content=ONE_ROW)).status_code == 200
        resume.set()
        await asyncio.gather(*posts)
        assert (await client.post("/predict", content=large)).status_code == 200

    concurrently(serve(limits=RequestLimits(max_body_mb=0.5)).app, scenario)


def test_a_body_that_never_ends_times_out(serve):
    async def scenario(client):
        [post] = await stalled_posts(client, 1, ONE_ROW, asyncio.Event())
        assert (await post).status_code == 408

    concurrently(serve(limits=RequestLimits(body_seconds=0.05)).app, scenario)


def test_large_batches_hold_up_neither_health_nor_smaller_requests(serve, monkeypatch):
    started, finish, compute = threading.Event(), threading.Event(), OnnxModel.compute

    def slow_when_large(self, matrix):
        if len(matrix) > 1000:
            started.set()
            assert finish.wait(20)
        return compute(self, matrix)

    async def scenario(client):
        def post(count):
            return asyncio.create_task(client.post("/predict", json={"rows": [ROW] * count}))

        large = [post(20_000) for _ in range(3)]
        await asyncio.to_thread(started.wait, 20)
        others = await asyncio.gather(client.get("/health"), post(1), post(1000))
        assert not any(task.done() for task in large)
        finish.set()
        assert {reply.status_code for reply in others + await asyncio.gather(*large)} == {200}

    monkeypatch.setattr(OnnxModel, "compute", slow_when_large)
    concurrently(serve().app, scenario)


def test_requests_that_share_a_run_each_get_their_own_answer(serve, monkeypatch):
    app, runs, compute = serve(linear().with_policy(on_gap="nan")).app, [], OnnxModel.compute
    monkeypatch.setattr(OnnxModel, "compute", lambda self, X: runs.append(X) or compute(self, X))

    async def scenario(client):
        speeds = [[1], [2, 3, 4], [], [5, None], [99], [6, 7]]
        bodies = [{"rows": [ROW | {"speed": speed} for speed in batch]} for batch in speeds]
        replies = await asyncio.gather(*(client.post("/predict", json=body) for body in bodies))
        answers = [reply.json() for reply in replies]
        assert answers.pop(3)["error"].startswith("Row 2 has no prediction")
        assert [a["predictions"] for a in answers] == [[21], [22, 23, 24], [], [119], [26, 27]]
        assert [len(a["warnings"]) for a in answers] == [0, 0, 0, 1, 0]
        assert len(runs) < len(bodies)

    concurrently(app, scenario)


def test_sound_requests_that_share_a_run_each_get_their_own_interval(serve):
    async def scenario(client):
        cases = [([1], 0.5), ([2, 3], 0.9), ([4], None), ([5, 6], 0.5), ([7], 0.9)]
        bodies = [{"rows": [ROW | {"speed": s} for s in ss], "interval": at} for ss, at in cases]
        replies = await asyncio.gather(*(client.post("/predict", json=body) for body in bodies))
        for (speeds, level), reply in zip(cases, replies, strict=True):
            assert reply.json()["predictions"] == [20 + speed for speed in speeds]
            upper = level and pytest.approx([20 + speed + level for speed in speeds], abs=0.011)
            assert reply.json().get("upper") == upper

    concurrently(serve().app, scenario)


def test_only_a_lone_client_runs_its_batch_on_the_event_loop(serve, monkeypatch):
    app, threads, compute = serve().app, [], OnnxModel.compute

    def noting_the_thread(self, matrix):
        threads.append(threading.current_thread() is threading.main_thread())
        return compute(self, matrix)

    async def scenario(client):
        post = partial(client.post, "/predict", json={"rows": [ROW] * 100})
        await post()
        await asyncio.gather(post(), post())

    monkeypatch.setattr(OnnxModel, "compute", noting_the_thread)
    concurrently(app, scenario)
    assert threads == [True, False, False]
