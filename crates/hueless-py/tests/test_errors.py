"""I/O errors raise the matching subclass of OSError."""

from pathlib import Path

import pandas as pd
import pytest

import hueless


@pytest.fixture
def model(dataset: pd.DataFrame) -> hueless.Regressor:
    return hueless.Regressor("ols", hidden=0).fit(dataset[["flow", "heat"]], dataset.level)


def test_load_of_missing_file_raises_file_not_found(tmp_path: Path) -> None:
    with pytest.raises(FileNotFoundError, match="absent.hueless"):
        hueless.load(tmp_path / "absent.hueless")


def test_load_of_invalid_file_raises_value_error(tmp_path: Path) -> None:
    (tmp_path / "model").write_text("x,y\n1,2\n")
    with pytest.raises(ValueError):
        hueless.load(tmp_path / "model")


@pytest.mark.parametrize("method", ["save", "report", "export"])
def test_write_to_missing_directory_raises_file_not_found(
    model: hueless.Regressor, tmp_path: Path, method: str
) -> None:
    with pytest.raises(FileNotFoundError, match="absent"):
        getattr(model, method)(tmp_path / "absent" / "output")


def test_write_to_read_only_file_raises_permission_error(
    model: hueless.Regressor, tmp_path: Path
) -> None:
    path = tmp_path / "protected"
    path.write_text("original")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="protected"):
        model.save(path)
    assert path.read_text() == "original"
