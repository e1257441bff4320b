"""Eager PyTorch's time for one row of TIMINGS: channels-last, bfloat16, cuDNN's benchmark mode and fused SGD."""

import importlib.util
import sys

from common import IS_REHEARSAL, TIMINGS, finish, milliseconds

if importlib.util.find_spec("torch") is None:
    finish("it is not installed", "skipped")

import torch
from torch import nn

BLOCKS = {50: (3, 4, 6, 3), 152: (3, 8, 36, 3)}


def normalized(channels, filters, kernel, stride=1, groups=1, relu=True):
    convolution = nn.Conv2d(channels, filters, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(filters), *([nn.ReLU(inplace=True)] if relu else []))


class Block(nn.Module):
    """A bottleneck of ResNet-50, or an excited one of SE-ResNeXt-152."""

    def __init__(self, channels, filters, stride, is_excited):
        super().__init__()
        width = filters // (2 if is_excited else 4)
        self.branch = nn.Sequential(
            normalized(channels, width, 1),
            normalized(width, width, 3, stride, 64 if is_excited else 1),
            normalized(width, filters, 1, relu=False),
        )
        self.gate, self.shortcut = None, nn.Identity()
        if is_excited:
            squeezed = filters // 16
            self.gate = nn.Sequential(
                nn.Linear(filters, squeezed), nn.ReLU(), nn.Linear(squeezed, filters), nn.Sigmoid()
            )
        if channels != filters:
            self.shortcut = normalized(channels, filters, 3 if is_excited and stride == 2 else 1, stride, relu=False)

    def forward(self, x):
        y = self.branch(x)
        if self.gate is not None:
            y = y * self.gate(y.mean((2, 3)))[:, :, None, None]
        return y.add_(self.shortcut(x)).relu_()


def network(timing):
    stem = [(3, 64, 3, 2), (64, 64, 3), (64, 128, 3)] if timing.is_excited else [(3, 64, 7, 2)]
    layers, channels = [*(normalized(*each) for each in stem), nn.MaxPool2d(3, 2, 1)], stem[-1][1]
    for stage, count in enumerate(BLOCKS[timing.depth]):
        for index in range(count):
            layers.append(Block(channels, 256 << stage, 2 if stage > 0 and index == 0 else 1, timing.is_excited))
            channels = 256 << stage
    dropout = [nn.Dropout(0.2)] if timing.is_excited else []
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), *dropout, nn.Linear(channels, 1000))


def training_step(model, images, device):
    images = images.to(device, memory_format=torch.channels_last)
    labels = torch.arange(len(images), device=device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9, weight_decay=1e-4, fused=True)

    def step():
        optimizer.zero_grad()
        with torch.autocast(device, torch.bfloat16):
            loss = nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()

    return step


def inference_step(model, images, device):
    """From host memory to host memory, as our predictor goes. The weights are cast once, which beats autocast."""
    model.eval().to(torch.bfloat16)

    @torch.inference_mode()
    def step():
        return model(images.to(device).to(torch.bfloat16, memory_format=torch.channels_last)).float().softmax(1).cpu()

    return step


def main(timing):
    device = "cpu" if IS_REHEARSAL else "cuda"
    if device == "cuda" and not torch.cuda.is_available():
        finish("it sees no GPU", "skipped")
    torch.backends.cudnn.benchmark = True
    with torch.device(device):
        model = network(timing).to(memory_format=torch.channels_last)
    step = (training_step if timing.is_training else inference_step)(model, torch.randn(timing.shape), device)
    time = milliseconds(step, getattr(torch, device).synchronize)
    finish([time, sum(each.numel() for each in model.parameters())])


if __name__ == "__main__":
    main(TIMINGS[sys.argv[1]])
