"""The pipeline's cycles and results, against answers worked by hand, a formula and spim."""

import re
import tracemalloc

import pytest
from mips import EXAMPLES, INPUTS, formula, needs_spim, random_program, run, spim, trace_of

from playout import PlayoutError
from playout.problems.pipeline import BlockSimulator, Pipeline, assemble
from playout.problems.pipeline.chart import Chart

T0, T1, T2, T3 = 8, 9, 10, 11
either = pytest.mark.parametrize("forwarding", [True, False])
LOOP = "addi $t0,$0,3; L: add $t1,$t1,$t0; addi $t0,$t0,-1; bne $t0,$0,L; sw $t1,-12($sp)"
FLOATS = "div.s $f0,$f1,$f1; add.d $f2,$f4,$f4; s.d $f2,0($0); neg.s $f6,$f0; mul.s $f0,$f0,$f0"
SEVEN_ON_STACK = "li $s0,7; sw $s0,0($sp); nop; nop; "


@pytest.mark.parametrize(
    ("source", "executed", "forwarded", "stalled"),
    [
        ("addi $t0,$0,5; add $t1,$t0,$t0; sub $t2,$t1,$t0", 3, 7, 11),
        ("lw $t0,0($sp); add $t1,$t0,$t0", 2, 7, 8),
        ("lw $t0,0($sp); sw $t0,-12($sp)", 2, 6, 8),
        (LOOP, 11, 19, 27),
        ("lw $t0,0($sp); sw $t1,0($t0)", 2, 7, 8),  # An address cannot wait for the memory stage.
        ("j L; nop; L: nop", 2, 7, 7),
        ("j L; L: nop", 2, 7, 7),
        ("beq $0,$0,L; L: nop", 2, 8, 8),
        ("jal F; j E; F: jr $ra; E: nop", 4, 12, 13),
        ("nop; beq $0,$0,E; nop; nop; E:", 2, 6, 6),  # The count ends at the last write-back.
        ("mult $t0,$t1; mflo $t2", 2, 6, 8),
        ("mthi $t0; mflo $t2", 2, 6, 6),
        ("li $v0,1; nop; nop; lw $a1,0($sp); syscall", 5, 10, 11),
        ("li $v0,10; syscall; add $t0,$v0,$v0; nop", 2, 6, 8),
        ("li $v0,5; syscall; move $t0,$v0", 3, 7, 11),
        ("li $v0,1; syscall; move $t0,$v0", 3, 7, 9),
    ],
)
def test_cycle_counts(source, executed, forwarded, stalled):
    for forwarding, cycles in ((True, forwarded), (False, stalled)):
        machine = run(source, forwarding=forwarding)
        assert (machine.instructions, machine.cycles) == (executed, cycles)
        lost = sum(machine.stalls.values()) + sum(machine.flushes.values())
        assert cycles == executed + 4 + lost


def test_stalls_and_flushes_have_their_causes():
    source = f"{LOOP}; lw $t2,0($sp); add $t3,$t2,$t2; j E; E: nop"
    assert run(source).stalls == {"load_use": 1, "data": 0}
    assert run(source, forwarding=False).stalls == {"load_use": 2, "data": 8}
    assert run(source).flushes == {"branch": 4, "jump": 1}


@either
def test_no_instruction_is_lost_behind_a_load_stall(forwarding):
    source = SEVEN_ON_STACK + "lw $t0,0($sp); add $t1,$t0,$t0; addi $t2,$t2,1; addi $t3,$t3,2"
    assert run(source, forwarding=forwarding).registers[T0 : T3 + 1] == [7, 14, 1, 2]


@either
def test_an_older_value_is_not_forwarded_past_a_pending_load(forwarding):
    source = SEVEN_ON_STACK + "addi $t0,$0,1; lw $t0,0($sp); "
    assert run(source + "add $t1,$t0,$0", forwarding=forwarding).registers[T1] == 7
    assert run(source + "sw $t0,4($0)", forwarding=forwarding).memory.word(4) == 7


@either
def test_an_older_write_does_not_clear_a_newer_claim(forwarding):
    for gap in ("", "nop; "):
        machine = run(f"addi $t0,$0,1; {gap}addi $t0,$0,2; add $t1,$t0,$0", forwarding=forwarding)
        assert machine.registers[T1] == 2
        assert machine.stalls["data"] == (0 if forwarding else 2)


@either
@pytest.mark.parametrize("second", ["addi $t1,$0,7", "lw $t1,0($sp)"])
def test_a_branch_waits_for_its_second_operand(forwarding, second):
    source = SEVEN_ON_STACK + f"{second}; beq $s0,$t1,E; addi $t2,$0,1; E: nop"
    assert run(source, forwarding=forwarding).registers[T2] == 0


@either
def test_register_0_is_never_written_forwarded_or_waited_for(forwarding):
    source = "addi $0,$0,5; add $t0,$0,$0; lw $0,0($sp); add $t1,$0,$0; sw $0,4($0)"
    machine = run(SEVEN_ON_STACK + source, forwarding=forwarding)
    assert [machine.registers[r] for r in (0, T0, T1)] + [machine.memory.word(4)] == [0] * 4
    assert run(source, forwarding=forwarding).cycles == 9


@either
def test_arithmetic_wraps_at_32_bits(forwarding):
    source = "li $s0,0x7fffffff; addiu $t0,$s0,1; sll $t1,$s0,4; mul $t2,$s0,$s0; subu $t3,$t0,1"
    machine = run(source, forwarding=forwarding)
    assert machine.registers[T0 : T3 + 1] == [-(2**31), -16, 1, 2**31 - 1]
    assert (machine.hi, machine.lo) == (2**30 - 1, 1)


@either
def test_the_wrong_path_has_no_effect(forwarding):
    machine = run("beq $0,$0,E; j F; lw $t0,1($0); F: li $t1,1; E: nop", forwarding=forwarding)
    assert (machine.registers[T1], machine.cycles) == (0, 8)
    machine = run("li $v0,10; syscall; sw $sp,0($0); break", forwarding=forwarding)
    assert (machine.memory.word(0), machine.stop_reason) == (0, "exit")


def test_the_start_and_the_ends():
    machine = run("li $t0,1; MAIN: li $t1,2; jr $ra; li $t2,3")
    expected = [0] * 32
    expected[T1], expected[28], expected[29] = 2, 0x10008000, 0x7FFFEFFC
    assert (machine.registers, machine.stop_reason, machine.cycles) == (expected, "return", 6)
    source = "li $t0,1; there: li $t1,2; li $t2,3"
    assert run(source, start="there").registers[T0:T3] == [0, 2, 3]
    assert run(source, start=0x00400008).registers[T0:T3] == [0, 0, 3]
    assert run(".text 0x1000; jal F; F: nop").registers[31] == 0x1004
    assert run("li $a0,3; li $v0,17; syscall").exit_code == 3
    with pytest.raises(PlayoutError, match="no instruction at 0x00400002"):
        run(source, start=0x00400002)


@pytest.mark.parametrize(
    ("labels", "entry"),
    [
        ("f main __start", 2),
        ("f __start main", 1),
        ("f _start main", 2),
        ("f _start g", 1),
        ("f g h", 0),
    ],
)
def test_the_entry_label(labels, entry):
    program = assemble("".join(f"{label}: nop\n" for label in labels.split()))
    assert program.entry == 0x00400000 + 4 * entry


@either
@pytest.mark.parametrize("name", ["div", "divu"])
def test_a_divisor_of_0_gives_a_warning_and_leaves_hi_and_lo(forwarding, name):
    source = f"li $t0,9; mthi $t0; mtlo $sp\n{name} $t0,$0; mflo $t1; mfhi $t2\n{name} $t0,$0"
    machine = run(source, forwarding=forwarding)
    assert machine.registers[T1 : T2 + 1] == [0x7FFFEFFC, 9]
    assert [text[:34] for text in machine.warnings] == ["<source>, line 2: Division by zero"]
    assert machine.cycles == run(source.replace("$0", "$gp"), forwarding=forwarding).cycles


def test_words_in_the_text_can_be_loaded_stored_and_jumped_through():
    source = """
        table: .word -7, there, 0x08000003, 0x1000ff00, 2:2
               9, 10
        main:  la $s0, table
               lw $t0, 4($s0); jr $t0; break
        there: sw $t0, 28($s0); lw $t1, table; lw $t2, last
        last:  addi $t3, $0, 5
    """
    machine = run(source)
    there = machine.program.labels["there"]
    loaded = [machine.memory.word(0x00400000 + 4 * n) for n in range(8)]
    assert loaded == [-7, there, 0x08000003, 0x1000FF00, 2, 2, 9, there]
    assert machine.registers[T1:T3] == [-7, 0x200B0005] and machine.warnings == []
    assert run(".text 0; lw $t0, 0($0); lw $t1, x; jr $t1; x: .word 20").registers[T0:T2] == [0, 20]
    assert "line 2: A store wrote over" in run("sw $0, L\nL: li $t0, 1").warnings[0]


@needs_spim
def test_unaligned_and_double_word_accesses_are_as_in_spim():
    lines = []
    for at in range(1, 6):
        for place in (f"{at}($s0)", f"bytes+{at}"):
            loads = [
                f"li $a0, 0x11223344; {name} $a0, {place}"
                for name in ("lwl", "lwr", "ulw", "ulh", "ulhu")
            ]
            target = place.replace("s0", "s1").replace("bytes", "out")
            stores = [
                f"li $t0, 0x81f2e3d4; sd $s2, out; sw $0, out+8; {name} $t0, {target}; "
                "ld $t2, out; xor $a0, $t2, $t0; jal show; move $a0, $t3"
                for name in ("swl", "swr", "usw", "ush")
            ]
            lines += [f"{line}; jal show" for line in loads + stores]
    source = ".data\nbytes: .word 0x84838281, 0x08f70605, 0x0c0b0a09\nout: .space 12\n.text\n"
    source += "show: li $v0, 1; syscall; li $a0, 32; li $v0, 11; syscall; jr $ra\n"
    source += "main: la $s0, bytes; la $s1, out; li $s2, 0x55667700; li $s3, -2\n" + "\n".join(
        lines
    )
    source = source.replace("; ", "\n") + "\nli $v0, 10\nsyscall\n"
    for forwarding in (True, False):
        assert run(source, forwarding=forwarding).output.split() == spim(source).split()


def test_ld_may_overwrite_its_own_base():
    machine = run(".data; a: .word 3, 4; .text; la $t0, a; ld $t0, ($t0); la $t3, a; ld $t2, ($t3)")
    assert machine.registers[T0 : T3 + 1] == [3, 4, 3, 4]


def test_stepping_shows_the_stages_and_the_latches():
    machine = Pipeline(assemble("li $t2,9; sw $t2,0($sp); lw $t0,0($sp); add $t1,$t0,$t2; nop"))
    cycles = [machine.step() for _ in range(4)]
    assert cycles[3].forwards == (("$t2", "EX/MEM", "EX"),)
    assert machine.latches["EX/MEM"][1:] == ({"$t2": 9}, {}, 0x7FFFEFFC)
    assert machine.latches["MEM/WB"].results == {"$t2": 9} and machine.registers[T2] == 0
    stalled = machine.step()
    assert (stalled.number, stalled.stall) == (5, "load_use")
    assert stalled.stages["ID"].text == "add $t1, $t0, $t2"
    assert machine.latches["ID/EX"].instruction is None
    assert machine.step().stages["EX"] is None
    assert machine.latches["ID/EX"].operands == {"$t0": 0, "$t2": 9}  # $t0 is still stale.
    assert machine.step().forwards == (("$t0", "MEM/WB", "EX"),)
    assert (machine.run().registers[T1], machine.cycles, machine.cpi) == (18, 10, 2)
    with pytest.raises(PlayoutError, match="has ended"):
        machine.step()


@either
@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("lw $t1, 2($sp)", "Unaligned address 0x7fffeffe"),
        ("sh $t1, 1($0)", "Unaligned address 0x00000001: it must be a multiple of 2"),
        ("add $t1, $t0, $t0", "Signed overflow"),
        ("addi $t1, $t0, 1", "Signed overflow"),
        ("li $t3, -2; sub $t1, $t3, $t0", "Signed overflow"),
        ("div $t1, $t0, $0", "Division by zero"),
        ("l.d $f0, 2($0)", "Unaligned address 0x00000002: it must be a multiple of 4"),
        ("tgeiu $t0, 5", "The trap is taken"),
        (".word 5", "The program has run into a .word that is not an instruction"),
        ("remu $t1, $t0, $t3", "Division by zero"),
        ("mulo $t3, $t0, $t0", "The trap is taken"),
        ("jr $t0", "The jump goes to 0x7fffffff"),
        ("li $v0, 13; syscall", "System call 13 is not supported"),
        ("li $v0, 9; move $a0, $t0; syscall", "sbrk cannot give"),
        ("break", "The program reached a break"),
    ],
)
def test_an_error_has_its_line_and_is_precise(forwarding, statement, cause):
    source = f"li $t0, 0x7fffffff\nli $s0, 1\n{statement}\nsw $s0, 8($0)\nli $t2, 1"
    machine = Pipeline(assemble(source, "a.s"), forwarding=forwarding)
    with pytest.raises(PlayoutError, match=re.escape(f"a.s, line 3: {cause}")):
        trace_of(machine)
    assert [machine.registers[r] for r in (16, T1, T2)] == [1, 0, 0]
    assert (machine.memory.word(8), machine.stop_reason) == (0, "error")


@either
def test_a_later_chart_is_a_part_of_the_whole_chart(forwarding):
    program = assemble(f"{LOOP}; lw $t2,0($sp); add $t3,$t2,$t2; j E; nop; E: {FLOATS}")

    def shown(first, since):
        chart = Chart()
        chart.record(Pipeline(program, forwarding=forwarding), first, 199)
        places = [row.instruction.address for row in chart.rows]
        cells = [{n: c for n, c in row.cells.items() if n >= since} for row in chart.rows]
        assert first < since or all(cells)
        arrows = [(places[a], places[b], n) for a, b, n in chart.forwards if n >= since]
        return [row for row in zip(places, cells, strict=True) if row[1]], arrows

    for first in range(2, Pipeline(program, forwarding=forwarding).run().cycles + 3):
        assert shown(first, first) == shown(1, first)


def test_arguments_of_the_wrong_type_get_plain_errors():
    with pytest.raises(PlayoutError, match="text or an open file, not list"):
        run("nop", input=[5])
    with pytest.raises(PlayoutError, match="takes bytes"):
        run("nop").memory.write(0, 5)
    for make in (Pipeline, BlockSimulator.of):
        with pytest.raises(PlayoutError, match="Give a Program"):
            make("nop")


def test_an_endless_loop_stops_at_the_limit_and_can_go_on():
    machine = Pipeline(assemble("nop\nL: j L"))
    for limit in (1000, 2000):
        with pytest.raises(PlayoutError, match=f"line 2: Still running at the limit of {limit:,}"):
            machine.run(limit)
        assert machine.cycles == limit
    assert Pipeline(assemble(LOOP)).run(19).done


def test_runaway_memory_and_output_stop_at_their_limits():
    with pytest.raises(PlayoutError, match="64 MiB of memory"):
        run("L: addiu $sp,$sp,-4096; sw $sp,0($sp); j L")
    with pytest.raises(PlayoutError, match="printed 16 MiB"):
        run(".data; s: .byte 65:100000; .text; la $a0,s; li $v0,4; L: syscall; j L")


def test_memory_does_not_grow_with_the_cycles():
    machine = Pipeline(assemble("L: lw $t0,0($sp); addiu $t0,$t0,1; sw $t0,0($sp); b L"))
    machine.advance(100)
    tracemalloc.start()
    machine.advance(30_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert machine.cycles == 30_000 and peak < 10_000


@either
def test_cycles_equal_the_formula(forwarding):
    examples = [((EXAMPLES / f"{name}.s").read_text(), text) for name, text in INPUTS.items()]
    waits = 0
    for source, text in examples + [(random_program(seed), "") for seed in range(20)]:
        program = assemble(source)
        stepped, whole = (Pipeline(program, forwarding=forwarding, input=text) for _ in range(2))
        assert formula(trace_of(stepped), forwarding) == stepped.cycles == whole.run().cycles
        assert stepped.output == whole.output
        waits += whole.stalls["load_use"]
    assert waits > 400


@needs_spim
@pytest.mark.parametrize("name", sorted(INPUTS.keys() - {"hazards"}))
def test_the_examples_print_what_spim_prints(name):
    source = (EXAMPLES / f"{name}.s").read_text()
    expected = spim(source, INPUTS[name])
    assert expected
    for forwarding in (True, False):
        assert run(source, forwarding=forwarding, input=INPUTS[name]).output == expected


@needs_spim
def test_random_programs_print_what_spim_prints():
    for seed in range(60):
        source = random_program(seed)
        program, expected = assemble(source), spim(source)
        assert len(expected.split()) == 14
        for forwarding in (True, False):
            assert Pipeline(program, forwarding=forwarding).run().output == expected, seed


@needs_spim
@pytest.mark.parametrize("text", [" -12 \nxy\nlonger than four\n7\n", "4x\n\n\nab\n", ""])
def test_reading_and_the_heap_are_as_in_spim(text):
    show = "move $a0,$v0\nli $v0,1\nsyscall\nli $a0,'|'\nli $v0,11\nsyscall\n"
    calls = [f"li $a0,5\nli $v0,{call}\nsyscall\n{show}" for call in (5, 12, 12, 12, 9, 9)]
    calls += ["la $a0,s\nli $a1,5\nli $v0,8\nsyscall\nli $v0,4\nsyscall\n"] * 2
    source = f".data\ns: .space 9\n.text\nmain: {''.join(calls)}jr $ra\n"
    assert run(source, input=text).output == spim(source, text)
    assert run(source, input="\ufeff" + text.replace("\n", "\r\n")).output == spim(source, text)


def test_printing_in_other_bases():
    machine = run("li $a0,-2; li $v0,34; syscall; li $v0,36; syscall; li $v0,35; syscall")
    assert machine.output == "0xfffffffe" + "4294967294" + "1" * 31 + "0"
