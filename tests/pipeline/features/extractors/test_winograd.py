import torch
from hypothesis import given
from hypothesis import strategies as st
from timm.layers import StdConv2d
from torch import nn

from pipeline.features.extractors.cpu_layers import fast_float32_layer, replace_layers
from pipeline.features.extractors.winograd import WinogradConv2d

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


@given(st.integers(1, 3), st.integers(9, 24), st.integers(9, 24), st.booleans())
def test_winograd_equals_the_plain_convolution(count, height, width, bias):
    torch.manual_seed(height * width)
    plain, images = nn.Conv2d(5, 7, 3, padding=1, bias=bias), torch.randn(count, 5, height, width)
    with torch.inference_mode():
        torch.testing.assert_close(WinogradConv2d(plain)(images), plain(images), atol=3e-5, rtol=0)


def test_winograd_replaces_only_ordinary_convolutions():
    layers = [nn.Conv2d(128, 128, **ORDINARY | change) for change in [{}, *UNUSUAL]]
    network = nn.Sequential(nn.Sequential(*layers, StdConv2d(128, 128, **ORDINARY)))
    replace_layers(network, fast_float32_layer)
    assert [isinstance(layer, WinogradConv2d) for layer in network[0]] == [True] + [False] * 8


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
        replace_layers(network, fast_float32_layer)
        torch.testing.assert_close(list(map(network, inputs)), expected)
