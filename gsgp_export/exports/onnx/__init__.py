"""The ONNX export."""

from typing import Annotated

from gsgp_export.exports.language import ExportOptions, Language, OptionHelp, Precision


class OnnxOptions(ExportOptions, frozen=True):
    """The options of `to-onnx`."""

    dtype: Precision = "float64"
    named_inputs: Annotated[bool, OptionHelp("One input per column; categories as strings.")] = (
        False
    )
    flags: Annotated[bool, OptionHelp("Add an output that flags doubtful rows and results.")] = (
        False
    )
    plain_graph: Annotated[
        bool, OptionHelp("No If or Scan operator; a long batch then takes much memory.")
    ] = False

    @property
    def has_flags(self) -> bool:
        return self.flags

    @property
    def has_text_categories(self) -> bool:
        return self.named_inputs


LANGUAGE = Language(
    name="onnx",
    package=__name__,
    suffix=".onnx",
    options=OnnxOptions,
    help="""Export an ONNX file, checked against predict.

    \b
    Example:
      gsgp-export to-onnx best.pkl
      gsgp-export predict best.onnx --data air.csv
    """,
)
