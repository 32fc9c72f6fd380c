"""A CUDA graph, with the face of a `Tape`."""

import gc
from collections.abc import Callable
from contextlib import suppress

import torch

from venire_kernels.gpu import trial

NAME = "CUDA graph capture"


class Studio:
    """The stream and the memory that one model's graphs share. Only one of them plays at a time."""

    def __init__(self) -> None:
        self.stream, self.memory = torch.cuda.Stream(), torch.cuda.graph_pool_handle()


class Graph:
    def __init__(self, studio: Studio) -> None:
        self._studio, self._graph = studio, torch.cuda.CUDAGraph()
        self.faithful = True

    def record(self, work: Callable[[], torch.Tensor]) -> torch.Tensor:
        """The work is done once first, on the same stream, as nothing may be compiled or set up during a capture."""
        stream = self._studio.stream
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):  # it also restores the stream that a failed capture leaves current
            try:
                plain = work()
            finally:
                stream.synchronize()
            try:
                captured = self._capture(work)
            except torch.OutOfMemoryError:
                raise
            except RuntimeError as error:
                trial.give_up(NAME, str(error).partition("\n")[0])
                self.faithful = False
                self._recover(plain)
                return plain
        self.play()
        return captured

    def play(self) -> None:
        self._graph.replay()

    def _capture(self, work: Callable[[], torch.Tensor]) -> torch.Tensor:
        collecting = gc.isenabled()
        gc.disable()  # freeing a dropped model's graph would spoil the capture
        try:
            with torch.cuda.graph(self._graph, self._studio.memory, self._studio.stream, "thread_local"):
                return work()
        finally:
            if collecting:
                gc.enable()

    def _recover(self, sample: torch.Tensor) -> None:
        """After a spoilt capture, torch's allocator and its random generator both think that it goes on."""
        with suppress(RuntimeError):
            torch._C._cuda_endAllocateToPool(sample.get_device(), self._studio.memory)
        with (
            suppress(RuntimeError),
            torch.cuda.graph(torch.cuda.CUDAGraph(), None, self._studio.stream, "thread_local"),
        ):
            sample.clone()
