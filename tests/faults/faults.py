"""What is done to the cluster. Each fault is a context: the harm on entering, and any repair on leaving."""

import os
import signal
import time
from contextlib import contextmanager, nullcontext

import redis

from duet_machines.core.kit.sealing import Sealer
from duet_machines.core.rollouts.backlog import STREAM
from duet_machines.core.rollouts.records import Packer

DOWN_SECONDS = 5


@contextmanager
def killed(cluster, copy, customers):
    """It stays dead for as long as the others take to carry on without it."""
    with customers.all_waiting() if copy.role == "gateway" else nullcontext():
        copy.kill()
    yield
    cluster.start(copy)


@contextmanager
def crashed(store, number):
    os.kill(store.child.pid, number)
    time.sleep(DOWN_SECONDS)
    store.child.revive()
    yield


def postgresql_crashed(store):
    """SIGQUIT ends every backend at once and with no checkpoint, so the next start is a crash recovery."""
    return crashed(store, signal.SIGQUIT)


def redis_crashed(store):
    return crashed(store, signal.SIGKILL)


@contextmanager
def redis_emptied(cluster, store, waiting):
    """The uids of the records that were in it at that very moment are added to `waiting`."""
    with redis.Redis.from_url(store.url) as client:
        entries, _ = client.pipeline(transaction=True).xrange(STREAM).flushall().execute()
    packer = Packer(Sealer(cluster.variables["DUET_SECRET_KEY"]))
    waiting.update(
        record.uid for _, fields in entries for record, _ in packer.unpack(fields[b"figures"], None)
    )
    yield
