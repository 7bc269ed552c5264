import nbformat
import pytest
from nbclient import NotebookClient

from tests.paths import ROOT

pytestmark = pytest.mark.slow


def test_the_example_notebook_runs_and_shows_progress_and_spans(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    notebook = nbformat.read(ROOT / "examples/first_model.ipynb", as_version=4)
    (parameters,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    parameters.source = 'overrides = {"trainer.max_steps": 60}'
    NotebookClient(notebook, startup_timeout=300, resources={"metadata": {"path": tmp_path}}).execute()

    def outputs_of(call):
        return next(cell.outputs for cell in notebook.cells if call in cell.source and cell.cell_type == "code")

    progress = "".join(output.text for output in outputs_of("seqvat.fit("))
    assert "step/s" in progress
    assert "Dev F1" in progress
    (drawn,) = outputs_of("seqvat.render(")
    assert 'data-label="food"' in drawn.data["text/html"]
