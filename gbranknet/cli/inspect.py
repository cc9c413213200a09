"""gbranknet inspect"""

import click

import gbranknet as gb
import gbranknet.cli.options as options
from gbranknet.cli.options import Given
from gbranknet.cli.terminal import Command, show


@click.command(cls=Command, short_help="Describe data, and look for what would mislead training.")
@options.files
@options.training_data
@options.printing
def inspect(files: tuple[str, ...], reading: Given, printing: Given) -> None:
    """Count DATA's rows, queries, labels and pairs, and list useless or leaking features.

    \b
    Examples:
      gbranknet inspect data.svmlight
      gbranknet inspect results.csv --qid race --label place --lower-is-better
    """
    show(gb.inspect(files, **reading), printing)
