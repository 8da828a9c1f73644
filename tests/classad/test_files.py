import pytest

from kuntur.classad import ClassAd, quote
from kuntur.classad.files import format_long, parse_ads, read_ads
from kuntur.errors import KunturError

EXPECTED = [{"Name": quote("añ"), "N": "1 + x"}, {"Name": '"b"'}]
FILES = {
    "long": '# two ads\nName\t=\t"añ"\nN = 1+x\n \t\n\nName = "b"\n',
    "history": 'Name = "añ"\nN = 1+x\n*** ProcId = 0\nName = "b"\n*** ProcId = 1\n',
    "new": '// two ads\n[ Name = "añ"; N = 1+x ]\n[ Name = "b" /* ] */ ]\n',
    "json": '// [ads\n[{"Name": "a\\u00f1", "N": "\\/Expr(1+x)\\/"},\n{"Name": "b"}]\n',
    "json lines": '{"Name": "añ", "N": "/Expr(1+x)/"}\n{"Name": "b"}\n',
    "xml": '<classads><c><a n="Name"><s>añ</s></a><a n="N"><e>1+x</e></a></c>\n'
    '<c><a n="Name"><s>b</s></a></c></classads>\n',
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", FILES)
def test_each_form_is_recognised_however_it_was_saved(form, encoding, tmp_path):
    (tmp_path / "ads").write_bytes(FILES[form].replace("\n", "\r\n").encode(encoding))
    assert [ad.texts() for ad in read_ads(str(tmp_path / "ads"))] == EXPECTED


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("A = 1\n\nB = 2 +\n", 3, "expected a value"),
        ("A = 1\nno equals sign\n", 2, "Name = expression"),
        ("[ A = 1 ]\n[ B = 2;\n C = ) ]\n", 3, "expected a value"),
        ("[ A = 1 ]\n[ B = 2", 2, "found the end"),
        ('[\n{"A": 1},\n{"B": }]', 3, "not JSON"),
        ('[{"A": 1},\n{"B": 2}', 2, "cut short"),
        ('{"A": 9223372036854775808}', 1, "64 bits"),
        ('{"A": ' + "[" * 100_000, 1, "nested too deeply"),
        ('<classads>\n<c><a n="A"><q/></a></c></classads>', 2, "<q>"),
        ('<!DOCTYPE c [<!ENTITY e "x">]><classads/>', 1, "entities"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fault_refuses_the_file_and_names_the_line(text, line, said):
    with pytest.raises(KunturError) as refusal:
        parse_ads(text, "jobs.ads")
    assert str(refusal.value).startswith(f"jobs.ads:{line}: ")
    assert said in str(refusal.value)


def test_a_line_break_in_a_string_cannot_add_an_attribute_to_the_long_form():
    ad = ClassAd()
    ad.set("Note", 'x"\nOwner = "root')
    assert [read.names() for read in parse_ads(format_long(ad), "ads")] == [["Note"]]
