"""Slips that a new user makes, and what the command says about them."""

import pytest


@pytest.mark.parametrize("command", ["spectrum -k 1", "embed", "bisect"])
def test_disconnected_graph_gets_a_note(command, cli, folder):
    (folder / "two.txt").write_text("1 2\n2 3\n4 5\n")
    assert "--largest-component" in cli.text(f"{command} two.txt")
    assert "note" not in cli.text(f"{command} friends.csv")


@pytest.mark.parametrize(
    ("name", "clue"), [("o.xlsx", ".csv"), ("o.json", ".csv"), ("o.mtx", ".csv"), ("o.png", "--plot")]
)
def test_misleading_suffix_is_refused_before_reading(name, clue, cli):
    assert clue in cli.error(f"bisect missing.csv -o {name}")


def test_imbalance_is_not_a_percentage(cli):
    assert "--imbalance must be a fraction below 1" in cli.error("partition friends.csv -k 2 --imbalance 3", 1)


@pytest.mark.parametrize("header", ["", "vertex,graph\n"])
@pytest.mark.parametrize("names", ["abcd", "1234"])
def test_batch_with_text_ids(header, names, cli, folder):
    (folder / "g.csv").write_text("source,target\n{},{}\n{},{}\n".format(*names))
    (folder / "b.csv").write_text(header + "{0},m0\n{2},m1\n{1},m0\n{3},m1\n".format(*names))
    assert cli.json("embed g.csv --batch b.csv")["n_graphs"] == 2
