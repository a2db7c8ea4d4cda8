"""Stands in for TVM's Relay and Relax, which take two thirds of the import and lower no kernel."""

from tvm.ir import TensorType as TensorType


class Call:
    """TileLang's parser asks whether a value is one of these, and none ever is."""


class Function:
    """Likewise."""
