import threading
from concurrent.futures import ThreadPoolExecutor

import torch

from pipeline.features.extractors.networks.devices import call_on


def test_a_gpu_is_called_from_one_thread():
    with ThreadPoolExecutor(4) as pool:
        callers = pool.map(lambda _: call_on(torch.device("mps"), threading.get_ident), range(20))
        assert len(set(callers)) == 1


def test_tf32_is_off_only_while_our_network_runs():
    convolutions = torch.backends.cudnn.conv
    assert convolutions.fp32_precision == "tf32"  # the default
    assert call_on(torch.device("cuda"), lambda: convolutions.fp32_precision) == "ieee"
    assert convolutions.fp32_precision == "tf32"
