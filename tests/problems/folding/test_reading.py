"""Sequences, shorthand and files, as people write them."""

import time
from pathlib import Path

import pytest
from Bio import SeqIO
from folds import ACIDS, TWENTY
from hypothesis import given
from hypothesis import strategies as st

from playout import PlayoutError, fold
from playout.errors import PlayoutWarning
from playout.problems.folding.reading import MAX_RECORDS, parse_records, read_records
from playout.problems.folding.sequences import MAX_RESIDUES, classes_of, parse_sequence


@pytest.mark.parametrize(
    "text",
    [
        TWENTY.lower(),
        "(HP)2PH2PHP2HPH2P2HPH",
        "(HP) 2 PH 2 PHP 2 HPH\n2P2HPH",
        "(HP)₂PH₂PHP₂HPH₂P₂HPH",
        "(HP)_2PH_{2}PHP^2HPH2[P]2HPH",
        "\N{BOM}HPHPP HHPHP\r\nPHPHH\N{NO-BREAK SPACE}PPHPH*\n",
    ],
)
def test_ways_to_write_one_sequence(text):
    assert parse_sequence(text)[1:] == (TWENTY, False)


def _repeated(parts, count):
    texts, letters = zip(*parts, strict=True)
    return f"({''.join(texts)}){count}", "".join(letters) * count


_LETTER = st.tuples(st.sampled_from(ACIDS), st.integers(1, 12))
_SHORTHAND = st.recursive(
    _LETTER.map(lambda pair: (pair[0] + str(pair[1]) * (pair[1] > 1), pair[0] * pair[1])),
    lambda inner: st.builds(_repeated, st.lists(inner, min_size=1, max_size=3), st.integers(1, 3)),
    max_leaves=6,
)


@given(_SHORTHAND)
def test_nested_shorthand_expands_to_what_it_was_built_from(pair):
    assert parse_sequence(pair[0], amino=True).sequence == pair[1]


@pytest.mark.filterwarnings("ignore::playout.errors.PlayoutWarning")
@given(st.text("HPhpa-.x()[]0129_^{}* \n\r>;#ß²\0", max_size=30) | st.text(max_size=20))
def test_any_text_is_read_or_refused(text):
    try:
        records = read_records(text) + parse_records(text)
    except PlayoutError as error:
        assert str(error).endswith(".")
    else:
        assert all(0 < len(r.sequence) <= MAX_RESIDUES for r in records)
        assert all(set(r.sequence) <= {*ACIDS, *"UOJBZX"} and r.name.isprintable() for r in records)


def test_h_and_p_are_amino_acids_only_when_asked_or_among_others():
    assert classes_of(parse_sequence("HPPH"), "hp") == "HPPH"
    assert classes_of(parse_sequence("HPPH", amino=True), "hp") == "PHHP"
    assert classes_of(parse_sequence("HPADC"), "hp") == "PHHPP"
    assert classes_of(parse_sequence("HPADC"), "hhpnx") == "PHhNX"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("HPZH", "'Z' at position 3"),
        ("H3 PB", "'B' at position 5"),
        ("H10X", r"position 11 \(character 4"),
        ("HPſ", "'ſ' at position 3"),  # Its capital is S.
        ("HP*H", "only close"),
        ("", "empty"),
        (" * ", "empty"),
        ("(HP", "never closed"),
        ("(HP]2", "closes nothing"),
        ("2HP", "not a count"),
        ("MKVLA 60", "not a count"),
        ("H0P", "not a count"),
        ("A-3", "not a count"),
        ("---", "empty"),
        ("Met-Lys-Val", "three-letter codes"),
        ("MetLysVal", "three-letter codes"),
        ("missing.fasta", "Cannot read .*missing.fasta"),
    ],
)
def test_bad_input_is_named(text, words):
    with pytest.raises(PlayoutError, match=words):
        read_records(text)


def test_sizes_past_the_limits_are_refused_at_once():
    assert len(parse_sequence(f"H{MAX_RESIDUES}").sequence) == MAX_RESIDUES
    assert parse_sequence("(" * 20_000 + "H" + ")" * 20_000).sequence == "H"
    began = time.process_time()
    for text in (f"H{MAX_RESIDUES}P", "(((H999)999)999)999", "H" + "9" * 9000, "H" * 10**6):
        with pytest.raises(PlayoutError, match="limit of 5,000"):
            read_records(text)
    with pytest.raises(PlayoutError, match="over 1,000 sequences"):
        parse_records("HP\n" * (MAX_RECORDS + 1))
    Path("big.txt").write_bytes(b"H" * 2**22)
    with pytest.raises(PlayoutError, match="2 MiB"):
        read_records("big.txt")
    assert time.process_time() - began < 2


@given(
    st.lists(
        st.tuples(st.from_regex(r"[a-z|_.0-9]{1,9}( [A-Za-z=]{1,9})?", fullmatch=True),
                  st.text(ACIDS, min_size=1, max_size=90)),
        min_size=1, max_size=4,
    ),
    st.integers(1, 70),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.booleans(),
)  # fmt: skip
def test_untidy_fasta_reads_as_biopython_reads_the_clean_file(
    records, width, end, encoding, untidy
):
    Path("clean.fa").write_text("".join(f">{name}\n{letters}\n" for name, letters in records))
    lines = []
    for name, letters in records:
        letters = letters.lower() + "*" if untidy else letters
        lines += [f">{name}", *(letters[i : i + width] for i in range(0, len(letters), width))]
        lines += ["", "; a remark"] * untidy
    Path("saved.fa").write_bytes(end.join(lines).encode(encoding))
    with Path("clean.fa").open() as file:
        expected = [(r.description, str(r.seq)) for r in SeqIO.parse(file, "fasta")]
    assert [record[:2] for record in read_records("saved.fa", amino=True)] == expected


def test_rare_letters_and_gaps_fold_with_one_warning():
    Path("in.fa").write_text(">a\nMKV--W.G*--\n>b\nMuojbzx\n")
    with pytest.warns(PlayoutWarning, match="U .* is as C.*X .*gaps are dropped") as warnings:
        a, b = fold("in.fa", energy="hhpnx", steps=100, quiet=True).folds
    assert len(warnings) == 1
    assert (a.sequence, b.sequence, b.classes) == ("MKVWG", "MUOJBZX", "HXPHXXX")
    assert " SEC A   2" in Path(b.pdb).read_text()


@pytest.mark.filterwarnings("ignore::playout.errors.PlayoutWarning")
@pytest.mark.parametrize(
    ("letters", "kind"),
    [
        ("ATGGCGTACGTTAGCCGATTAACG", "DNA"),
        ("atggcgtacNNNNNNgattaacgRt--", "DNA"),
        ("AUGGCGUACGUUAGCCGAUUAACG", "RNA"),
    ],
)
def test_bases_are_refused_unless_they_are_said_to_be_amino_acids(letters, kind):
    with pytest.raises(PlayoutError, match=f"record 'gene' .* looks like {kind}, .*--amino"):
        read_records(f">gene\n{letters}")
    assert read_records(f">gene\n{letters}", amino=True)[0].sequence == letters.upper().strip("-")
    assert all(parse_sequence(peptide).amino for peptide in ("GATTACA", "(GA)20", "(GAGAGS)9"))


def test_one_sequence_a_line():
    Path("list").write_text("# two chains\n(HP)2\n\nacd\n")
    assert read_records("list") == [("sequence 1", "HPHP", False), ("sequence 2", "ACD", True)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (">a\nHP\n>b\nHH\nHZ\n", "record 'b' at line 3: Unknown letter 'Z' at position 4"),
        (">a\n>b\nHP\n", "record 'a' at line 1: The sequence is empty"),
        ("HP\n>b\nHP\n", "line 1 comes before"),
        ("HP\n\nH?\n", "line 3: Unknown letter"),
        ("\n", "no sequence"),
        ("seq1\tHPHPPH\nseq2\tHHPPHH\n", "line 1: 'seq1 HPHPPH' seems to have a name"),
        ("CLUSTAL\n\nsp1 MKV-LA\n", "line 3: .* a name"),
        (">a\nCrambin from Crambe\nTTCCPSIVAR\n", "record 'a' .* a remark"),
        ("HPHP\nHPHPPHHPHH\t10\n", "line 2: A number stands apart"),
        (">P1;CRAB\ncrystallin\nMDITIHNPLI*\n", "line 1 starts a PIR record"),
    ],
)
def test_a_fault_in_a_file_is_placed(text, words):
    Path("in.fa").write_text(text)
    with pytest.raises(PlayoutError, match=f"In in.fa: .*{words}"):
        read_records(Path("in.fa"))


@pytest.mark.parametrize(
    ("text", "amino", "sequence"),
    [
        (">a\nMKVLAWGFDE MKVLAWGFDE\nMKVLAWGFDE MKV *\n", False, "MKVLAWGFDE" * 3 + "MKV"),
        ("Sequence\nH 2 (P 2 H) 2 HP\n", False, "HHPPHPPHHP"),
        ("MK VLAW G\n", True, "MKVLAWG"),
    ],
)
def test_blocks_and_a_columns_heading_are_not_taken_for_names(text, amino, sequence):
    Path("in.txt").write_text(text)
    assert [record.sequence for record in read_records("in.txt", amino)] == [sequence]
