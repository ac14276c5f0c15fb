import pytest

from relab_tui.app.draft import Draft
from relab_tui.app.fields import fields
from tests.tui.driver import driving

pytestmark = pytest.mark.usefixtures("in_own_folder")


@pytest.mark.parametrize(
    ("key", "typed", "value"),
    [
        ("where", "eventname = baseline year 1", {"eventname": ["baseline year 1"]}),
        ("where", 'site = NYU, UCLA, "a b" = 2', {"site": ["NYU", "UCLA"], "a b": [2]}),
        ("where", 'visit = "1, early"', {"visit": "1, early"}),
        ("missing", "income = 777, 999", {"income": [777, 999]}),
        ("missing", "777, 999", [777, 999]),
        ("include", "qc = OK", ["qc = OK"]),
        ("classes", "group = control, autism", {"group": ["control", "autism"]}),
        ("rename", "FIQ = WISC_FSIQ", {"FIQ": "WISC_FSIQ"}),
    ],
)
def test_tables_are_typed_without_quotes(tmp_path, key, typed, value):
    draft = Draft({"experiment": {"kind": "replication"}}, tmp_path)
    every = [*fields(draft, of_data=True), *fields(draft, of_data=False)]
    (field,) = (field for field in every if field.key[-1:] == (key,))
    assert field.parse(typed) == value


async def test_rare_keys_are_folded_away_unless_they_are_changed_or_sought(files):
    keys = {"l1_ratio": 0.2, "trim_outliers": False, "top": {"report": {"note": "x"}}}
    spec = files.spec(kind="cross_validation", **keys)
    async with driving(spec, size=(80, 70)) as user:
        await user.press("2")
        await user.see("targets", "l1_ratio", "scope")
        assert not any(name in user.text for name in ("trim_outliers", "[slurm]", "[study]"))
        await user.go_to("folds")
        await user.see("›  folds")
        await user.go_to("trim")
        await user.see("›  trim_outliers")
        await user.press("m")
        await user.see("›  trim_outliers", "allow_extreme", "[slurm]")
        assert "nbs_threshold" not in user.text and "chance" not in user.text  # of another kind
        await user.press("m")
        assert "allow_extreme" not in user.text


async def test_a_filter_becomes_a_rule_of_the_study(files):
    async with driving(files.spec(), workers=1) as user:
        await user.press("tab", "/")
        await user.type("Gender = F, 10", "enter", "i")
        await user.see("no plain text")
        await user.press("/")
        await user.type("Gender = F", "enter", "i", "2")
        await user.see(f"{(files.table['Gender'] == 'F').sum()} usable subjects")
        assert user.app.workspace.draft.spec().cohort.include == ["Gender = F"]


@pytest.mark.parametrize("count", [0, 3, 13, 15])  # 13 would fit vectors with a diagonal
async def test_a_bad_node_table_marks_its_own_key(files, count):
    (files / "nodes.csv").write_text("name\n" + "".join(f"n{i}\n" for i in range(count)))
    vectors = {"path": "fc.npy", "subjects": "subjects.txt", "edge_order": "row"}
    async with driving(files.spec(connectome=vectors | {"nodes": "nodes.csv"})) as user:
        assert list(user.app.workspace.problems) == [("connectomes", "fc", "nodes")]


async def test_a_picked_file_joins_its_list_once(files):
    async with driving(files.spec(cohort={"tables": ["unrestricted.csv"]})) as user:
        await user.go_to("tables")
        for _ in range(2):
            await user.press("enter")
            await user.type(str(files / "restricted.csv"), "enter")
            tables = user.app.workspace.draft.get(("cohort", "tables"))
            assert tables == ["unrestricted.csv", "restricted.csv"]


async def test_the_outlook_marks_a_sentence_that_it_cuts(files):
    long = "word " * 40 + "end"
    async with driving(files.spec(targets=[long])) as user:
        await user.press("2")
        await user.see("Not ready")
        assert user.text.splitlines()[3].rstrip().endswith("…")
        await user.resize(400, 24)
        assert "…" not in "".join(user.text.splitlines()[1:4]) and long in user.text


async def test_the_outlook_says_that_a_models_own_subjects_are_not_scored(files):
    settings = files.two_cohorts()["apply"] | {"cohort": {"include": ["part = 0"]}}
    async with driving(files.spec(**settings)) as user:
        await user.press("2")
        count = (files.table["part"] == 0).sum()
        await user.see(f"Nothing is scored: the model was fitted on about {count} of", seconds=5)
