import torch
from hypothesis import given, strategies as st
from torch import nn

from pipeline.features.extractors.networks.cpu_layers import packed_layer, replace_layers

ORDINARY = {"kernel_size": 3, "padding": 1}
UNUSUAL = [
    {"stride": 2},
    {"padding": 0},
    {"dilation": 2},
    {"groups": 2},
    {"kernel_size": 5},
    {"padding_mode": "reflect"},
    {"padding": "same"},
]


@given(
    st.sampled_from([{}, *UNUSUAL]),
    st.sampled_from([torch.channels_last, torch.contiguous_format]),
    st.booleans(),
)
def test_fast_layers_equal_the_plain_ones(change, layout, bias):
    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Conv2d(4, 6, bias=bias, **ORDINARY | change),
        nn.AdaptiveAvgPool2d(3),
        nn.Linear(3, 5, bias=bias),
    )
    inputs = [torch.randn(n, 4, 7 + n, 9).contiguous(memory_format=layout) for n in (1, 2)]
    with torch.inference_mode():
        expected = list(map(network, inputs))
        replace_layers(network, packed_layer)
        torch.testing.assert_close(list(map(network, inputs)), expected)
