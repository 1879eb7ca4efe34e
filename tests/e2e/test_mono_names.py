"""Types and methods of one name in two assemblies."""

import re
import shutil
import subprocess

import pytest
from mono_support import MONO, in_shot, log, named
from support import PROGRAMS

pytestmark = pytest.mark.daemon

TYPES = "Item", "Item[]", "System.Tuple<Item>"


@pytest.fixture(scope="module")
def twins(assembly):
    program = assembly("Twins")
    for name in "Left", "Right":
        subprocess.run(["mcs", "-t:library", "-warn:0", f"-out:{program.with_name(name)}.dll", PROGRAMS / "mono/Twin.cs"], check=True)
    return program


def counts(items, name, field="count"):
    return {item["name"][len(name) :]: item[field] for item in items if item["name"].partition(" (in ")[0] == name}


def test_each_has_a_row_and_a_reloaded_assembly_keeps_its_own(tapline, twins):
    tapline("run", "-q", "--enable", "+calls", "-o", "run.tap", "--", MONO, twins)
    expected = {" (in Left)": 2030, " (in Right)": 200}
    for target in "s1", "run.tap":
        report = tapline.report(target)
        for name in "Item", "Item[]", "Mishap":
            assert counts(report["alloc"]["types"], name) == expected
        assert sorted(counts(report["alloc"]["types"], TYPES[2]).values()) == [200, 2030]
        assert counts(report["exceptions"]["types"], "Mishap") == expected
        assert counts(report["gc"]["finalizers"]["types"], "Doomed") == expected
        assert counts(report["calls"]["methods"], "Twin:Make ()", "calls") == expected
        one, both = report["heapshots"]
        assert [in_shot(shot, f"Item (in {side})") for shot in (one, both) for side in ("Left", "Right")] == [10, 0, 30, 200]
        # Conversions may differ in nothing but the type that they return.
        others = [item["name"] for item in report["alloc"]["types"] + report["calls"]["methods"] if " (in " in item["name"]]
        assert all(re.search("Item|Mishap|Doomed|Twin|op_Explicit", name) for name in others)

    difference = tapline("diff", "s1:one", "s1:both").stdout
    assert "Item (in Left)" in difference and "Item (in Right)" in difference
    why = tapline("why", "s1:both", "Item (in Right)").stdout
    assert "200 " in why and "(in Left)" not in why
    text = tapline("mprof-report", "--reports=alloc", "run.tap").stdout
    assert re.findall(r"(?m) (\d+) +24 Item$", text) == ["2030", "200"] and "(in " not in text


def test_so_has_one_that_a_heapshot_is_the_first_to_meet(tapline, twins):
    both = tapline.profile(MONO, twins, options=["--paused"])["heapshots"][1]
    for name in TYPES:
        groups = [{"name": group["type"], "count": group["count"]} for group in both["groups"]]
        assert sorted(counts(groups, name).values()) == [30, 200]


def test_two_builds_of_one_assembly_are_numbered(tapline, twins):
    source = 'class P { static void Main() { foreach (var folder in new[] { "a", "b" }) System.Reflection.Assembly.Load(System.IO.File.ReadAllBytes(folder + "/Lib.dll")).GetType("Twin").GetMethod("Run").Invoke(null, new object[] { 7 }); } }'
    (tapline.folder / "P.cs").write_text(source)
    subprocess.run(["mcs", "P.cs"], cwd=tapline.folder, check=True)
    for folder in tapline.folder / "a", tapline.folder / "b":
        folder.mkdir()
        shutil.copy(PROGRAMS / "mono/Twin.cs", folder)
        (folder / "Own.cs").write_text(f"class In_{folder.name} {{ }}")
        subprocess.run(["mcs", "-t:library", "-warn:0", "-out:Lib.dll", "Twin.cs", "Own.cs"], cwd=folder, check=True)
    assert counts(tapline.profile(MONO, "P.exe")["alloc"]["types"], "Item") == {" (in Lib)": 7, " (in Lib #2)": 7}


def test_a_file_of_monos_own_profiler_has_the_same_rows(tapline, twins):
    report = tapline.report(log(tapline, "alloc,calls,callspec=T:Twin", twins))
    assert named(report["alloc"]["types"], "Item (in Right)")["count"] == 200
    for name in TYPES:
        assert sorted(counts(report["alloc"]["types"], name).values()) == [200, 2030]
    assert sorted(counts(report["calls"]["methods"], "Twin:Make ()", "calls").values()) == [200, 2030]
