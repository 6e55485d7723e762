import asyncio

import pytest

from netsim.errors import SimulationError
from netsim.kernel import Clock, Loop, Turn


def simulate(coroutine, **options):
    loop = Loop(Clock(), **options)
    task = loop.start(coroutine)
    loop.run()
    return task.result()


def now():
    return asyncio.get_running_loop().time()


def test_a_year_of_sleep_takes_simulated_time_only():
    async def main():
        await asyncio.sleep(365 * 86400)
        return now()

    assert simulate(main()) == 365 * 86400


def test_a_timeout_on_a_queue_loses_no_item():
    async def main():
        queue, seen = asyncio.Queue(), []
        asyncio.get_running_loop().call_later(3, queue.put_nowait, "late")
        for _ in range(2):
            try:
                async with asyncio.timeout(2):
                    seen.append((await queue.get(), now()))
            except TimeoutError:
                seen.append(("timeout", now()))
        return seen

    assert simulate(main()) == [("timeout", 2), ("late", 3)]


def test_a_task_group_cancels_in_the_same_order_every_time():
    async def main():
        order = []

        async def wait(name):
            try:
                await asyncio.sleep(10)
            finally:
                order.append(name)

        with pytest.raises(TimeoutError):
            async with asyncio.timeout(1), asyncio.TaskGroup() as group:
                for name in range(20):
                    group.create_task(wait(name))
        return tuple(order)

    assert len({simulate(main()) for _ in range(10)}) == 1


def test_a_task_that_fails_unawaited_stops_the_run_with_its_own_error():
    class Odd(Exception):
        def __init__(self, *, reason):
            super().__init__()

    async def fail():
        await asyncio.sleep(1)
        raise Odd(reason="it cannot be rebuilt from its args")

    async def main():
        task = asyncio.create_task(fail())
        await asyncio.sleep(100)
        return task

    loop = Loop(Clock())
    loop.start(main())
    with pytest.raises(Odd):
        loop.run()
    assert loop.clock.now == 1
    loop.close()


def test_an_awaited_failure_can_be_caught():
    async def fail():
        raise KeyError

    async def main():
        with pytest.raises(KeyError):
            await asyncio.create_task(fail())
        return "went on"

    assert simulate(main()) == "went on"


def test_it_runs_inside_a_running_loop_and_gives_that_loop_back():
    async def inner():
        await asyncio.sleep(5)
        return now()

    async def notebook():
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        result = simulate(inner())
        await asyncio.sleep(0)
        return result, asyncio.get_running_loop() is loop, asyncio.current_task() is task

    assert asyncio.run(notebook()) == (5, True, True)


def test_events_at_the_horizon_happen_and_later_ones_do_not():
    loop, seen = Loop(Clock()), []
    for time_s in (5, 5.000001):
        loop.call_at(time_s, seen.append, time_s)
    loop.run(until_s=5)
    assert seen == [5]


def test_a_time_is_hit_exactly_and_turns_keep_their_order():
    clock, seen = Clock(), []
    clock.run(until=0.7)
    time_s = 2.9000000000000004
    for turn in reversed(Turn):
        clock.at(time_s, turn).callbacks.append(lambda _, turn=turn: seen.append((turn, clock.now)))
    clock.run()
    assert seen == [(turn, time_s) for turn in Turn]


def test_a_nan_time_is_refused():
    with pytest.raises(SimulationError, match="nan"):
        Clock().at(float("nan"))


@pytest.mark.parametrize("action", ["clock", "sleep", "task"])
def test_a_timeless_loop_refuses_whatever_could_see_time(action):
    async def main():
        if action == "clock":
            now()
        elif action == "sleep":
            await asyncio.sleep(1)
        else:
            await asyncio.create_task(asyncio.sleep(0))

    with pytest.raises(SimulationError, match="timing-blind"):
        simulate(main(), timeless=True)
