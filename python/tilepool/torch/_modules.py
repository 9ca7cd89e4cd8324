"""Subclasses of PyTorch's pooling modules that call tilepool. They add no state."""

from typing import Any, TypeVar

from torch import Tensor, nn

from . import _functional

Model = TypeVar("Model", bound=nn.Module)


class TilepoolMaxPool1d(nn.MaxPool1d):
    def forward(self, input: Tensor) -> Any:
        windows = self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode
        return _functional.max_pool1d(input, *windows, self.return_indices)


class TilepoolMaxPool2d(nn.MaxPool2d):
    def forward(self, input: Tensor) -> Any:
        windows = self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode
        return _functional.max_pool2d(input, *windows, self.return_indices)


class TilepoolMaxPool3d(nn.MaxPool3d):
    def forward(self, input: Tensor) -> Any:
        windows = self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode
        return _functional.max_pool3d(input, *windows, self.return_indices)


class TilepoolAvgPool1d(nn.AvgPool1d):
    def forward(self, input: Tensor) -> Tensor:
        windows = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return _functional.avg_pool1d(input, *windows, self.count_include_pad)


class TilepoolAvgPool2d(nn.AvgPool2d):
    def forward(self, input: Tensor) -> Tensor:
        windows = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return _functional.avg_pool2d(
            input, *windows, self.count_include_pad, self.divisor_override
        )


class TilepoolAvgPool3d(nn.AvgPool3d):
    def forward(self, input: Tensor) -> Tensor:
        windows = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return _functional.avg_pool3d(
            input, *windows, self.count_include_pad, self.divisor_override
        )


class TilepoolAdaptiveMaxPool1d(nn.AdaptiveMaxPool1d):
    def forward(self, input: Tensor) -> Any:
        return _functional.adaptive_max_pool1d(input, self.output_size, self.return_indices)


class TilepoolAdaptiveMaxPool2d(nn.AdaptiveMaxPool2d):
    def forward(self, input: Tensor) -> Any:
        return _functional.adaptive_max_pool2d(input, self.output_size, self.return_indices)


class TilepoolAdaptiveMaxPool3d(nn.AdaptiveMaxPool3d):
    def forward(self, input: Tensor) -> Any:
        return _functional.adaptive_max_pool3d(input, self.output_size, self.return_indices)


class TilepoolAdaptiveAvgPool1d(nn.AdaptiveAvgPool1d):
    def forward(self, input: Tensor) -> Tensor:
        return _functional.adaptive_avg_pool1d(input, self.output_size)


class TilepoolAdaptiveAvgPool2d(nn.AdaptiveAvgPool2d):
    def forward(self, input: Tensor) -> Tensor:
        return _functional.adaptive_avg_pool2d(input, self.output_size)


class TilepoolAdaptiveAvgPool3d(nn.AdaptiveAvgPool3d):
    def forward(self, input: Tensor) -> Tensor:
        return _functional.adaptive_avg_pool3d(input, self.output_size)


class TilepoolMaxUnpool1d(nn.MaxUnpool1d):
    def forward(
        self, input: Tensor, indices: Tensor, output_size: list[int] | None = None
    ) -> Tensor:
        windows = self.kernel_size, self.stride, self.padding
        return _functional.max_unpool1d(input, indices, *windows, output_size)


class TilepoolMaxUnpool2d(nn.MaxUnpool2d):
    def forward(
        self, input: Tensor, indices: Tensor, output_size: list[int] | None = None
    ) -> Tensor:
        windows = self.kernel_size, self.stride, self.padding
        return _functional.max_unpool2d(input, indices, *windows, output_size)


class TilepoolMaxUnpool3d(nn.MaxUnpool3d):
    def forward(
        self, input: Tensor, indices: Tensor, output_size: list[int] | None = None
    ) -> Tensor:
        windows = self.kernel_size, self.stride, self.padding
        return _functional.max_unpool3d(input, indices, *windows, output_size)


_REPLACEMENTS: dict[type[nn.Module], type[nn.Module]] = {
    nn.MaxPool1d: TilepoolMaxPool1d,
    nn.MaxPool2d: TilepoolMaxPool2d,
    nn.MaxPool3d: TilepoolMaxPool3d,
    nn.AvgPool1d: TilepoolAvgPool1d,
    nn.AvgPool2d: TilepoolAvgPool2d,
    nn.AvgPool3d: TilepoolAvgPool3d,
    nn.AdaptiveMaxPool1d: TilepoolAdaptiveMaxPool1d,
    nn.AdaptiveMaxPool2d: TilepoolAdaptiveMaxPool2d,
    nn.AdaptiveMaxPool3d: TilepoolAdaptiveMaxPool3d,
    nn.AdaptiveAvgPool1d: TilepoolAdaptiveAvgPool1d,
    nn.AdaptiveAvgPool2d: TilepoolAdaptiveAvgPool2d,
    nn.AdaptiveAvgPool3d: TilepoolAdaptiveAvgPool3d,
    nn.MaxUnpool1d: TilepoolMaxUnpool1d,
    nn.MaxUnpool2d: TilepoolMaxUnpool2d,
    nn.MaxUnpool3d: TilepoolMaxUnpool3d,
}


def replace_pooling(model: Model) -> Model:
    """Makes the model's pooling modules call tilepool, in place, and returns the model.

    Each stays the same object, with its hooks and attributes, and becomes an instance of a subclass
    of its class. Instances of other subclasses are left alone, since they may pool differently.
    """
    for module in model.modules():
        if type(module) in _REPLACEMENTS:
            module.__class__ = _REPLACEMENTS[type(module)]
    return model
