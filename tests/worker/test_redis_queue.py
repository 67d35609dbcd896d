"""What workers ask of a real Redis."""

import redis
from rq.serializers import JSONSerializer

from tenfold.jobs import QUEUE
from tenfold_worker.redis_queue import OneFunctionWorker


def test_one_worker_clears_up_after_the_dead_and_the_others_cost_redis_no_more(redis_url):
    def commands_to_join():
        before = connection.info()["total_commands_processed"]
        OneFunctionWorker([QUEUE], connection=connection, serializer=JSONSerializer).register()
        return connection.info()["total_commands_processed"] - before

    with redis.Redis.from_url(redis_url) as connection:
        connection.sadd(f"rq:workers:{QUEUE}", "rq:worker:dead")
        _, second, *_, last = [commands_to_join() for _ in range(20)]
        assert not connection.sismember(f"rq:workers:{QUEUE}", "rq:worker:dead")
        assert connection.scard(f"rq:workers:{QUEUE}") == 20
        assert last == second
