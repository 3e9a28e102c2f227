"""Reading programs: the dialects, the ways that people type and save them, and the errors."""

import contextlib
import random
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mips import EXAMPLES, float_program, needs_spim, random_program, run, spim

from playout import PlayoutError
from playout.problems.pipeline import Pipeline, Program, assemble
from playout.problems.pipeline.isa import OPERATIONS

CLEAN = """\
        .data
table:  .word 5, -6, 7
        .text
main:   la $t0, table  # The café's table.
loop:   lw $t1, 4($t0)
        addi $t2, $t1, -1
        bgtz $t2, loop
"""
LOADS = "lw $t0, 0x10010004; lw $t0, 0x10010000($t1)"


def words(source):
    return [instruction.word for instruction in assemble(source).instructions]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.upper().encode(),
        CLEAN.replace("loop:", "LOOP:").encode(),
        re.sub(" +", "\t", CLEAN).encode(),
        CLEAN.replace(",", "").encode(),
        CLEAN.replace(", ", ",").replace("4($t0)", "4 ( $t0 )").encode(),
        CLEAN.replace("$t0", "$8").replace("$t1", "R9").replace("$t2", "t2").encode(),
        CLEAN.replace(":", " :\n\n").encode(),
        CLEAN.replace("-6, ", "-6,\n").replace("#", "//").encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").rstrip().encode("cp1252"),
        CLEAN.encode("utf-16"),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}").replace("-", "\N{EN DASH}").encode(),
    ],
)
def test_a_file_as_people_save_it_reads_the_same(saved):
    Path("a.s").write_bytes(saved)
    program = Program.read("a.s")
    expected = [0x3C011001, 0x34280000, 0x8D090004, 0x212AFFFF, 0x1D40FFFD]
    assert [instruction.word for instruction in program.instructions] == expected
    assert Pipeline(program).run().registers[10] == -7


@pytest.mark.parametrize(
    ("dialect", "standard"),
    [
        ("R ADD R1 R2 R3", "add $3, $1, $2"),
        ("r sub r1, r2, r3, 0", "sub $3, $1, $2"),
        ("I ADDI R1 R2 5", "addi $2, $1, 5"),
        ("I ADDI R1 R2 0xFFFF", "addi $2, $1, -1"),
        ("I LW R2 R5 4", "lw $5, 4($2)"),
        ("I SW R1 R5 -4", "sw $5, -4($1)"),
        ("I BEQ R2 R5 2; nop; nop; nop", "beq $2, $5, L; nop; nop; L: nop"),
        ("nop; I BNE R2 R5 -2", "L: nop; bne $2, $5, L"),
        ("J J 3; nop; nop; nop", "j L; nop; nop; L: nop"),
        ("J JAL L; L: R JR R31", "jal L; L: jr $ra"),
        ("R SLL R1 R2 4; R SRL R0 R1 R2 4", "sll $2, $1, 4; srl $2, $1, 4"),
        ("R SLLV R1 R2 R3", "sllv $3, $2, $1"),
        ("R MULT R1 R2; R MFLO R3; R SYSCALL", "mult $1, $2; mflo $3; syscall"),
        ("I LUI R4 1; I LUI R0 R4 1", "lui $4, 1; lui $4, 1"),
        ("0x20080005\n01084820 8FA80000", "addi $t0,$0,5; add $t1,$t0,$t0; lw $t0,0($sp)"),
        ("00100000000010000000000000000101; .word 0xc", "addi $t0,$0,5; syscall"),
        ("08000001 08100000", "A: j B; B: j A"),
        ("lw $1, 0x10004", "lui $1, 1; lw $1, 4($1)"),
        ("j: j j", "L: j L"),
        (
            "ADD.D F0 F2 F4; f1: L.S F1, f1; c.lt.s 0, f0, f1",
            "add.d $f0,$f2,$f4; L: lwc1 $f1,L; c.lt.s $f0,$f1",
        ),
        ("46020800", "add.s $f0, $f1, $f2"),
        ("lw R1 (R29); sw t0 +4(sp); addi t0 zero +5", "lw $1,($sp); sw $8,4($sp); addi $8,$0,5"),
        ("I ADDI R0 R1 +5; R, ADD, R1, R2, R3", "addi $1,$0,5; add $3,$1,$2"),
        ("R DIV R1 R2 R0; I BGEZ R5 R1 0; I BGEZ R5 R0 0", "div $1,$2; bgez $5,0; bgez $5,0"),
        ("N = 5; li $t0, N -1; addi t0, t0 -1", "li $t0,4; addi $t0,$t0,-1"),
        (".data:; s1: .word 0; .text:; lw $t0 s1 +4; lw t0 s1 (t1)", LOADS),
        (".macro move(%a); move %a,$0; .end_macro; move($t0)", "addu $t0,$0,$0"),
        ("li $t0,-5; li $t0,0xffff; li $t0,0x10000", "addiu $8,$0,-5; ori $8,$0,65535; lui $8,1"),
        ("subi $t0,$t1,3; addi $t0,1", "addi $t0,$t1,-3; addi $t0,$t0,1"),
        ("addi $t0,$t0,0x12345", "lui $at,1; ori $at,$at,0x2345; add $t0,$t0,$at"),
        ("N = 3\n.eqv i $t0\n.equ M, N*4 + 1\nli i, M - 'A'", "li $t0, -52"),
    ],
)
def test_other_ways_to_write_the_same_instructions(dialect, standard):
    assert words(dialect) == words(standard)


NUMBERS = st.builds(
    str.format, st.sampled_from(["{}", "-{}", "0x{:x}", "0X{:X}"]), st.integers(0, 12)
)


@given(
    NUMBERS,
    st.lists(st.tuples(st.sampled_from(["+", "-", "*", " + ", " * "]), NUMBERS), max_size=3),
)
def test_an_expression_has_the_value_that_python_gives_it(first, rest):
    expression = first + "".join(sign + number for sign, number in rest)
    expected = [0x21280000 | eval(expression) & 0xFFFF]
    assert words(f"addi $t0, $t1, {expression}") == expected
    assert words(f".eqv K {expression}\naddi $t0, $t1, K") == expected


def test_a_dialect_branch_may_skip_past_the_end():
    machine = run("I BEQ R2 R5 4\nI ADDI R0 R1 5")
    assert (machine.registers[1], machine.cycles) == (0, 5)


def test_words_and_text_read_back_as_the_same_instructions():
    for source in (make(seed) for seed in range(5) for make in (random_program, float_program)):
        instructions = assemble(source).instructions
        original = [instruction.word for instruction in instructions]
        decoded = assemble("\n".join(f"{word:08x}" for word in original)).instructions
        assert words("\n".join(instruction.text for instruction in decoded)) == original


# SPIM 8.0 encodes these wrongly or not at all, so they are worked from the MIPS32 manual.
WORKED_ENCODINGS = {
    "break": 0x0000000D,
    "tgei $17, -5": 0x0628FFFB,
    "tgeiu $17, -5": 0x0629FFFB,
    "tlti $17, -5": 0x062AFFFB,
    "tltiu $17, -5": 0x062BFFFB,
    "teqi $17, -5": 0x062CFFFB,
    "tnei $17, -5": 0x062EFFFB,
    "movf $3, $17, 5": 0x02341801,
    "movt $3, $17, 5": 0x02351801,
    "cvt.d.w $f4, $f10": 0x46805121,
}


def test_the_encodings_that_spim_cannot_judge():
    worked = WORKED_ENCODINGS | {"c.lt.d 3, $f10, $f22": 0x4636533C}
    worked["movz.s $f4, $f10, $29"] = 0x461D5112
    assert [each.word for each in assemble("\n".join(worked)).instructions] == [*worked.values()]


@needs_spim
def test_every_encoding_equals_spims():
    samples = {"d": "$3", "s": "$17", "t": "$28", "i": "-5", "u": "0x8001", "h": "9"}
    samples |= {"m": "-8($6)", "b": "main", "j": "main"}
    samples |= {"D": "$f4", "S": "$f10", "T": "$f22", "c": "0", "k": "5"}
    lines = [
        f"{name} {', '.join(samples[letter] for letter in operation.syntax)}"
        for name, operation in OPERATIONS.items()
        if name not in {line.split()[0] for line in WORKED_ENCODINGS}
    ]
    # The program prints its own text, which starts where SPIM's start-up code ends.
    dump = "la $t0, first\nL: lw $a0, ($t0)\nli $v0, 1\nsyscall\nli $a0, 32\nli $v0, 11\nsyscall"
    dump += "\naddi $t0, 4\nla $t1, main\nbne $t0, $t1, L\njr $ra\n"
    body = "\n".join(lines)
    judged = [int(word) % 2**32 for word in spim(f"first: {body}\nmain: {dump}").split()]
    own = assemble(f".text 0x400024\n{body}\nmain:").instructions
    wrong = []
    for instruction, word in zip(own, judged, strict=True):
        # Without delay slots, SPIM counts a branch's offset from the branch itself.
        if instruction.word + ("b" in instruction.fields) != word:
            wrong.append((instruction.text, hex(instruction.word), hex(word)))
    assert wrong == []


@needs_spim
def test_data_lies_as_in_spim():
    source = """
        .data
        a: .byte 1, -2, 'c'
        b1: .half -3
        c: .asciiz "x\\t\\"#;\\n"
        d:
           .word a, d, -1
           .word 7:2
        e: .ascii "ab"
           .align 3
        f: .space 3
           .align 0
        g: .word 0x01020304
        .data 0x10010044
        h: .byte 9
        .text
        main: li $t0, 0
        L: lbu $a0, a($t0); li $v0, 1; syscall; li $a0, 32; li $v0, 11; syscall
        addi $t0, $t0, 1; blt $t0, 72, L
    """
    source += "".join(f"la $a0, {label}; li $v0, 1; syscall\n" for label in ["b1", *"cdefgh"])
    assert run(source + "jr $ra\n").output == spim(source + "jr $ra\n")


def test_macros_have_arguments_and_labels_of_their_own():
    source = """
        .macro say(%text)
          .data
          words: .asciiz %text
          .text
          la $a0, words; li $v0, 4; syscall
        .end_macro
        .macro count(%from, %step)
          li $a0, %from
          again: li $v0, 1; syscall
          addi $a0, $a0, %step; bgtz $a0, again
          say(“é!”)
        .end_macro
        count(3, -1)
        count 4 -2
    """
    assert run(source).output == "321é!42é!"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("sycall", "'sycall' is not a supported instruction. Did you mean syscall?"),
        ("mfc0 $t0, $12", "There is no kernel"),
        ("add.d $f0, $f2, $f3", "$f3 cannot hold a double"),
        ("cvt.d.s $f1, $f3", "$f1 cannot hold a double"),
        ("l.d $f31, 0($sp)", "$f31 cannot hold a double"),
        ("li.d $f1, 2", "$f1 cannot hold a double"),
        ("add.s $f0, $f1, $t0", "add.s takes $f register, $f register, $f register."),
        ("add $t0, $t1, $f0", "add takes register, register, register or number."),
        ("mov.s $f0, $f32", "There is no register '$f32'"),
        ("li.s $f0, main", "'main' is not a number"),
        ("c.eq.s 8, $f0, $f1", "8 does not fit its field"),
        ("R ADD.S R1 R2 R3", "Floating point has no format letter"),
        ("ld $ra, 0($sp)", "also uses the register after $ra"),
        ("ulw $t0, 1($t0)", "Use another as the base"),
        ("teqi $t0, 70000", "70000 does not fit its field"),
        ('.include "b.s"', "a file that Program.read reads"),
        ("add $t0, $t1", "add takes register, register, register or number."),
        ("lw $t0, $t1", "lw takes register, offset(register)."),
        ("lw $t0, 4($t1", "one register in its brackets"),
        ("add $t0, $t1, $t10", "There is no register '$t10'"),
        ("j mian", "There is no label 'mian'. Did you mean main?"),
        ("main: nop", "The label 'main' is already on line 1."),
        ("sll $t0, $t0, 32", "32 does not fit its field"),
        ("li $t0, 0x100000000", "does not fit in 32 bits"),
        ("li $t0, 1.5", "'1.5' is not a register, an integer or a label."),
        ("li $t0, __import__('os').getpid()", "one register in its brackets"),
        ("li $t0, 2**3", "'*' is not a register"),
        ("li $t0, N; N = 3", "used before it is defined"),
        ("nop ; does nothing", "a # starts a comment"),
        ("sw $at, main", "needs $at itself"),
        ("rol $at, $t0, 3", "needs $at itself"),
        ("j 16", "0x00000010 is not an instruction within reach"),
        ("beq $0, $0, x; .data; x: .word 0", "is not an instruction within reach"),
        ("I ADD R1 R2 R3", "The format of add is R, not I."),
        ("I LI R1 5", "no pseudo-instructions"),
        ("I ADDI R1 R2 70000", "70000 does not fit its field"),
        ("42000018", "0x42000018 is not a supported MIPS32 instruction."),
        ("R DIV R1 R2 R3", "R DIV has no use for 'R3'."),
        ("R ADD R1 R2 R3 7", "R ADD has no use for '7'."),
        ("I BGTZ R1 R2 0", "I BGTZ has no use for 'R2'."),
        ("R ADD R1 R2 R32", "There is no register R32."),
        ("00400000: 20080005", "8 hex digits or 32 bits, with no address"),
        ("finish li $v0, 10", "put a colon after it"),
        ("x: .float 4", "Put .data before it."),
        (".word 0:10000000", "limit of 1 MiB"),
        ("$t0 = 4", "is a register, and cannot be a constant"),
        ("main = 4", "both a label and a constant"),
        ("x = 4; x: nop", "both a constant and a label"),
        ("addi R1, R0, 5 ; R1 = 5", "a # starts a comment"),
        (".macro m(%a); .end_macro; m(1, 2)", "The macro 'm' has no form with 2 arguments."),
        ('.asciiz "a"', "Put .data before it."),
        ('.data; .asciiz "a', "The string has no closing quote."),
        (".data; .word 1; li $t0, 1", "Put .text before instructions"),
        (".data; .byte 256", "256 does not fit in a byte."),
        (".data; .flot 1.5", "'.flot' is not a supported directive. Did you mean .float"),
        (".data; .float 1e39", "too large for a single-precision float"),
        (".data; .double -1e999", "too large for a double"),
        (".data; .double 1.5 * 2", "cannot be an expression"),
        (".data; .word 1.5", "'1.5' is not a register, an integer or a label."),
        (".data; .word .5", "'.5' is not a register, an integer or a label."),
        (".data; .space 1000000000", "from 0 to 16,777,216"),
        (".data; .word 0:16000000", "limit of 16 MiB"),
        (".macro m", "has no .end_macro"),
        (".macro m; m; .end_macro; m", "Does one call itself?"),
    ],
)
def test_an_error_gives_the_file_the_line_and_the_cause(line, cause):
    with pytest.raises(PlayoutError, match=rf"^a\.s, line 3: .*{re.escape(cause)}"):
        assemble(f"main: nop\r\n\r\n{line}\r\n", "a.s")


def test_files_that_are_no_program():
    for data, cause in [(b"# none\n", "no instructions"), (b"\x7fELF\0", "not text")]:
        Path("a.s").write_bytes(data)
        with pytest.raises(PlayoutError, match=cause):
            Program.read("a.s")
    with pytest.raises(PlayoutError, match="1 MiB"):
        assemble("nop\n" * 300_000)
    doubling = "".join(f".macro m{n + 1}; m{n}; m{n}; .end_macro\n" for n in range(30))
    with pytest.raises(PlayoutError, match="100,000 statements"):
        assemble(f".macro m0; nop; .end_macro\n{doubling}m30")


@pytest.mark.parametrize(
    "source",
    [
        ".eqv a "
        + "1 " * 64
        + "\n.macro m\n.word "
        + "a " * 5000
        + "\n.end_macro\n.data\n"
        + "m\n" * 5000,
        '.eqv s "' + "x" * 10_000 + '"\n.eqv t ' + "s " * 64 + "\n.data\n.ascii " + "t " * 5000,
        ".macro m(%s)\n.ascii " + "%s " * 4000 + '\n.end_macro\n.data\nm("' + "x" * 10_000 + '")',
        ".macro m0\n.word "
        + "1 " * 10_000
        + "\n.end_macro\n.data\n"
        + "".join(f".macro m{n + 1}; m{n}; m{n}; m{n}; .end_macro\n" for n in range(9))
        + "m9",
    ],
    ids=["names in a macro", "a long string", "an argument", "nested macros"],
)
def test_a_small_file_cannot_expand_without_limit(source):
    assert len(source) < 25_000
    with pytest.raises(PlayoutError, match="expand the program to over 4 MiB"):
        assemble(source)


def test_a_damaged_program_runs_or_gets_a_plain_error():
    source = (EXAMPLES / "strings.s").read_text() + "I LW R2 R5 4\n.macro m(%a)\nj %a\n.end_macro\n"
    floats = "li.d $f2, -1e-3\nc.le.d 1, $f2, $f2\nld $t0, w\nw: .word 5:2\n.data\n.float .5:2\n"
    tokens = re.findall(r"[\w.$%]+|\s+|.", source + "m(show)\n.eqv k 3\n0x0000000c\n" + floats)
    rng, ran = random.Random(0), 0
    for _ in range(500):
        damaged = list(tokens)
        for _ in range(rng.randint(1, 2)):
            damaged[rng.randrange(len(damaged))] = rng.choice([*tokens, "", "*", "+", "\u200b"])
        with contextlib.suppress(PlayoutError):
            ran += Pipeline(assemble("".join(damaged)), input="abc").run(2000).done
    assert 20 < ran < 400
