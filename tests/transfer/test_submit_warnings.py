"""Lists and remaps that will not do what they seem to."""

import pytest
from submit.fixtures import warnings


@pytest.mark.parametrize(
    ("text", "said", "remedy"),
    [
        ("transfer_output_files = a/r, b/r", "both arrive as r", "preserve_relative_paths = true"),
        ("transfer_input_files = a/r, b/r", "both arrive as r", "preserve_relative_paths = true"),
        (
            "transfer_input_files = a/r\narguments = -i a/r\nshould_transfer_files = YES",
            "find the input a/r as r",
            "arguments = -i r",
        ),
        ("transfer_input_files = ../r\narguments = -i ../r", "find the input ../r as r", "arguments = -i r"),
        ('transfer_output_remaps = "*.hist = out/"', "no pattern", 'transfer_output_remaps = ""'),
        (
            'transfer_output_remaps = "a = b"\nshould_transfer_files = NO',
            "no effect",
            "should_transfer_files = YES",
        ),
    ],
)
def test_a_warning_names_the_trouble_and_goes_once_it_is_mended(text, said, remedy):
    (warning,) = warnings(f"{text}\nqueue", check_files=False)
    assert said in str(warning)
    assert not warnings(f"{text}\n{remedy}\nqueue", check_files=False)
