"""All traffic between ranks, and the protocol by which an error on one of them reaches all.

Every collective operation starts with a *roll call*, an allreduce of one flag that says whether a rank has failed. A
rank that has failed joins the next roll call with its flag set, in place of whatever operation the others are starting.
So the others learn of the failure, and do not deadlock waiting for that rank.
"""

import contextlib
import functools
import os
import pickle
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gpuspectral.core.csr import Array, backend_of
from gpuspectral.core.ranks import Ranks

# Where Open MPI, MPICH, MVAPICH, Cray's PALS, Flux and Slurm put a process's rank on its machine. Slurm is last, since
# it also sets its variable for a launcher that runs inside one of its jobs.
LOCAL_RANK_VARIABLES = (
    *("OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "MV2_COMM_WORLD_LOCAL_RANK", "PALS_LOCAL_RANKID"),
    *("FLUX_TASK_LOCAL_ID", "SLURM_LOCALID"),
)
MESSAGE_BYTES = 1 << 30  # Longer messages go in pieces, since many MPI libraries count in 32 bits.
EAGER_POLLS = 50  # After this many polls, a waiting rank yields its core between polls, in case ranks share cores.


class _PeerError(Exception):
    """A roll call showed that another rank has failed."""


class Communicator(Ranks):
    """The collective operations on a duplicate of an mpi4py communicator. Device arrays are staged through the host.

    ``rank_on_node`` numbers the job's ranks on one machine from 0. ``n_threads`` is this rank's share of the cores that
    it may run on.
    """

    def __init__(self, comm: Any) -> None:
        from mpi4py import MPI

        self.mpi, self.comm, self.rank, self.size = MPI, comm.Dup(), comm.rank, comm.size
        self.n_operations = self.bytes_sent = self._depth = 0
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))
        places = self.gather_objects((MPI.Get_processor_name(), cores))
        neighbors = [rank for rank, (node, _) in enumerate(places) if node == places[self.rank][0]]
        if comm.size == MPI.COMM_WORLD.size:
            self.rank_on_node = neighbors.index(self.rank)
        else:  # Other communicators have ranks on this machine too, and only the launcher knows of them.
            local_ranks = (os.environ[name] for name in LOCAL_RANK_VARIABLES if name in os.environ)
            self.rank_on_node = int(next(local_ranks, MPI.COMM_WORLD.rank))
        self.n_threads = max(len(cores) // sum(bool(places[rank][1] & cores) for rank in neighbors), 1)

    @staticmethod
    def of(comm: Any) -> "Communicator":
        """The ``Communicator`` for ``comm``, or for ``COMM_WORLD`` if that is None.

        It is cached as an attribute of ``comm``, since MPI allows only a limited number of duplicates.
        """
        try:
            from mpi4py import MPI
        except ImportError as error:
            raise ImportError(f"several processes need mpi4py ({error}); pip install 'gpuspectral[mpi]'") from error
        comm = MPI.COMM_WORLD if comm is None else comm
        if comm.Get_attr(_create_attribute_key()) is None:
            comm.Set_attr(_create_attribute_key(), Communicator(comm))
        return comm.Get_attr(_create_attribute_key())

    @contextlib.contextmanager
    def fail_together(self) -> Iterator[None]:
        """If this block raises on any rank, raise the error of the lowest failed rank on all ranks.

        Blocks may nest. An inner block just lets errors pass through to the outermost one.
        """
        own: Exception | None = None
        self._depth += 1
        try:
            yield
            if self._depth == 1:
                self._call_roll()
            return
        except Exception as error:
            if self._depth > 1:
                raise
            if not isinstance(error, _PeerError):
                own = error
                self._call_roll(has_failed=True)
        finally:
            self._depth -= 1
        description = own and _pickle_error(own)
        rank, first = next(pair for pair in enumerate(self.gather_objects(description)) if pair[1])
        if own is not None and description == first:
            raise own
        shared = pickle.loads(first)
        shared.add_note(f"This was raised on rank {rank}.")
        raise shared

    def sum(self, value: Any) -> Any:
        return self._reduce(np.add, value)

    def max(self, value: Any) -> Any:
        return self._reduce(np.maximum, value)

    def min(self, value: Any) -> Any:
        return self._reduce(np.minimum, value)

    def stack(self, value: Any) -> np.ndarray:
        """Allgather host arrays of one shape and type, and stack them along a new first axis."""
        own = np.array(value, order="C", copy=None)
        table = np.empty((self.size, *own.shape), own.dtype)
        self._call_roll()
        self.bytes_sent += own.nbytes * (self.size - 1)
        self._wait([self.comm.Iallgather(_as_bytes(own), _as_bytes(table))])
        return table

    def compute_starts(self, count: int) -> np.ndarray:
        """The offsets of all ranks' items, followed by their total, given that this rank has ``count`` items."""
        return np.append(0, self.stack(np.int64(count)).cumsum())

    def gather(self, array: Array, axis: int = 0) -> Array:
        backend = backend_of(array)
        own = np.ascontiguousarray(backend.to_host(array).swapaxes(0, axis))
        joined = self._transfer([own] * self.size, self.stack(np.int64(len(own))))
        return backend.to_device(np.ascontiguousarray(joined.swapaxes(0, axis)))

    def gather_objects(self, value: Any) -> list[Any]:
        own = np.frombuffer(pickle.dumps(value), np.uint8)
        lengths = self.stack(np.int64(len(own)))
        return [
            pickle.loads(x.data) for x in np.split(self._transfer([own] * self.size, lengths), lengths.cumsum()[:-1])
        ]

    def stream_to_first_rank(self, items: np.ndarray) -> Iterator[np.ndarray]:
        """Send each rank's ``items`` to rank 0, one rank at a time.

        Rank 0 yields each rank's array in turn. Every other rank yields the same number of empty arrays.
        """
        counts, everyone = self.stack(np.int64(len(items))), np.arange(self.size)
        for rank in everyone:
            sent = counts[rank] * (everyone == 0) * (self.rank == rank)
            yield self.exchange(items, sent, counts * (everyone == rank) * (self.rank == 0))

    def swap_counts(self, counts: np.ndarray) -> np.ndarray:
        """Alltoall of counts: given how many items this rank has for each rank, how many each has for this one."""
        counts, received = counts.astype(np.int64), np.empty(self.size, np.int64)
        self._call_roll()
        self._wait([self.comm.Ialltoall(counts, received)])
        return received

    def exchange(self, items: np.ndarray, sent: np.ndarray, received: np.ndarray) -> np.ndarray:
        """Alltoallv of the rows of a host array, which are grouped by destination. The result is grouped by source.

        ``sent[r]`` rows go to rank ``r``, and ``received[r]`` rows come from it.
        """
        items, ends = np.ascontiguousarray(items), sent.cumsum().tolist()
        return self._transfer([items[start:end] for start, end in zip([0, *ends], ends)], received)

    def _transfer(self, outgoing: Sequence[np.ndarray], counts: np.ndarray) -> np.ndarray:
        """Send ``outgoing[r]`` to each rank ``r``, receive ``counts[r]`` rows from it, and join those in rank order."""
        ends = counts.cumsum().tolist()
        arrived = np.empty((ends[-1], *outgoing[0].shape[1:]), outgoing[0].dtype)
        self._call_roll()  # Nothing large is allocated from here on, so no rank can fail half-way.
        requests = []
        for rank, (start, end, items) in enumerate(zip([0, *ends], ends, outgoing)):
            if rank == self.rank:
                arrived[start:end] = items
                continue
            self.bytes_sent += items.nbytes
            for post, buffer in ((self.comm.Irecv, arrived[start:end]), (self.comm.Isend, items)):
                for first in range(0, buffer.nbytes, MESSAGE_BYTES):
                    requests.append(post(_as_bytes(buffer)[first : first + MESSAGE_BYTES], rank, 0))
        self._wait(requests)
        return arrived

    def _reduce(self, operation: np.ufunc, value: Any) -> Any:
        """Allreduce by gathering all values and reducing them in rank order.

        All ranks thus get the same bits, and take the same branches.
        """
        if isinstance(value, int | float | np.generic):
            return operation.reduce(self.stack(value)).item()
        backend = backend_of(value)
        return backend.to_device(np.asarray(operation.reduce(self.stack(backend.to_host(value)))))

    def _call_roll(self, has_failed: bool = False) -> None:
        """Tell all ranks whether this one has failed. Raises ``_PeerError`` if it has not, but another has."""
        own, anyone = np.array([has_failed], np.int32), np.empty(1, np.int32)
        self.n_operations += 1
        self._wait([self.comm.Iallreduce(own, anyone, self.mpi.MAX)])
        if anyone[0] and not has_failed:
            raise _PeerError

    def _wait(self, requests: list[Any]) -> None:
        polls = 0
        while not self.mpi.Request.Testall(requests):
            polls += 1
            if polls > EAGER_POLLS and hasattr(os, "sched_yield"):
                os.sched_yield()


@functools.cache
def _create_attribute_key() -> int:
    """The MPI attribute key under which ``Communicator.of`` caches. Freeing a communicator frees its duplicate."""
    from mpi4py import MPI

    return MPI.Comm.Create_keyval(delete_fn=lambda _comm, _key, own: own.comm.Free())


def _as_bytes(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)


def _pickle_error(error: Exception) -> bytes:
    """Pickle ``error`` for the other ranks, keeping only its class and message. An ``OSError`` is kept whole.

    If the class cannot be built from a message alone, or cannot be pickled, the nearest base class that can is used.
    """
    for kind in type(error).__mro__:
        with contextlib.suppress(Exception):
            description = pickle.dumps(error if isinstance(error, OSError) else kind(str(error)))
            str(pickle.loads(description))
            return description
    raise AssertionError("Exception itself can always be pickled")
