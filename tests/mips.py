"""Independent judges of the pipeline: spim, a timing formula, and random programs for them."""

import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from playout.problems.pipeline import Pipeline, assemble

EXAMPLES = Path(__file__).resolve().parent.parent / "examples/pipeline"
INPUTS = {"fibonacci": "9\n", "hazards": "", "sort": "", "strings": "Hello, az{`!\n", "sums": ""}
needs_spim = pytest.mark.skipif(not shutil.which("spim"), reason="needs spim: apt install spim")

REGISTERS = ["$t0", "$t1", "$t2", "$s0"]
EDGES = [0, 1, -1, 2, 31, 32, 255, 0x7FFF, 0x8000, -0x8000, -0x8001, 0xFFFF, 0x10000, -(2**31)]


def run(source, **options):
    return Pipeline(assemble(source), **options).run()


def spim(source, input=""):
    Path("judged.s").write_text(source)
    command = ["spim", "-file", "judged.s"]
    done = subprocess.run(command, input=input, capture_output=True, text=True, timeout=60)
    assert done.stderr == "", done.stderr
    return done.stdout.partition("exceptions.s\n")[2]


def trace_of(machine):
    """Step to the end, and give each instruction that completes."""
    cycles = (machine.step() for _ in iter(lambda: machine.done, True))
    return [cycle.stages["WB"] for cycle in cycles if cycle.stages["WB"]]


def formula(trace, forwarding):
    """The cycles of a trace, from the time at which each instruction can enter execute.

    It works from the instructions' text alone, with no latches and none of the product's tables.
    """
    usable, execute, penalty, service = {}, 2, 0, None
    for this, following in zip(trace, [*trace[1:], None], strict=True):
        name, registers = this.text.split()[0], re.findall(r"\$\w+", this.text)
        reads, writes = _roles(name, registers)
        if name == "syscall" and service in ("5", "9", "12"):
            writes = ["$v0"]
        service = this.text.split()[-1] if "$v0" in writes else service
        times = [usable.get(register, 0) for register in reads if register != "$zero"]
        if forwarding and name in ("sb", "sh", "sw") and registers[0] != "$zero":
            times[0] -= 1  # The data is needed a stage later.
        execute = max([execute + 1 + penalty, *times])
        delay = 3 if not forwarding else 2 if name in ("lb", "lbu", "lh", "lhu", "lw") else 1
        usable |= dict.fromkeys(writes, execute + delay)
        jumped = name[0] == "j" or (following and following.address != this.address + 4)
        penalty = 0 if not jumped else 1 if name in ("j", "jal") else 2
    return execute + 2


def _roles(name, registers):
    both = ["hi", "lo"]
    if name == "syscall":
        return ["$v0", "$a0", "$a1"], []
    if name in ("jal", "bgezal", "bltzal"):
        return registers, ["$ra"]
    if name[0] == "b" or name in ("j", "jr", "sb", "sh", "sw", "teq", "tne"):
        return registers, []
    if name[:4] in ("mult", "madd", "msub") or name[:3] == "div":
        return registers + both * (name[:4] in ("madd", "msub")), both
    if name[:2] in ("mf", "mt"):
        return ([name[2:]], registers) if name[1] == "f" else (registers, [name[2:]])
    reads = registers if name[:3] == "mov" else registers[1:]
    return reads, registers[:1] + both * (name == "mul")


def random_program(seed, length=60):
    """Loops, calls and every kind of instruction, with no trap. It prints all that it changes."""
    rng = random.Random(seed)
    lines = [".data", "buffer: .word " + ", ".join(str(_number(rng)) for _ in range(8))]
    lines += [".text", "main: la $s7, buffer", "mthi $0", "mtlo $0", "li $s6, 3"]
    lines += [f"li {register}, {_number(rng)}" for register in REGISTERS]
    lines += ["again:", *(_statement(rng, index) for index in range(length))]
    lines += ["addi $s6, $s6, -1", "bgtz $s6, again"]
    shown = [f"move $a0, {register}" for register in REGISTERS] + ["mfhi $a0", "mflo $a0"]
    for fetch in shown + [f"lw $a0, {4 * slot}($s7)" for slot in range(8)]:
        lines += [fetch, "li $v0, 1", "syscall", "li $a0, 32", "li $v0, 11", "syscall"]
    lines += ["li $v0, 10", "syscall", "routine:", _plain(rng), _plain(rng), "jr $ra"]
    return "\n".join(lines).replace("; ", "\n") + "\n"


def _number(rng):
    return rng.choice([rng.choice(EDGES), rng.randint(-40, 40), rng.randint(-(2**31), 2**31 - 2)])


def _statement(rng, index):
    s, t = rng.choices([*REGISTERS, "$0"], k=2)
    # A load just before makes many statements wait for it.
    load = f"lw {rng.choice(REGISTERS)}, {4 * rng.randrange(8)}($s7); " * (rng.random() < 0.4)
    if rng.random() < 0.8:
        return load + _plain(rng)
    two = rng.choice(["beq", "bne", "blt", "ble", "bgt", "bge", "bltu", "bleu", "bgtu", "bgeu"])
    one = rng.choice(["beqz", "bnez", "bgez", "bgtz", "blez", "bltz"])
    skip = rng.choice([f"{two} {s}, {t},", f"{two} {s}, {_number(rng)},", f"{one} {s},", "j", "b"])
    call = rng.choice(["jal routine", "la $t9, routine; jalr $t9; li $t9, 0", "bal routine"])
    return load + rng.choice([f"{skip} over{index}; {_plain(rng)}; over{index}:"] * 4 + [call])


def _plain(rng):
    d, s, t = rng.choices([*REGISTERS * 3, "$0"], k=3)
    own, x = rng.choice(REGISTERS), rng.choice([t, t, _number(rng)])
    size, letter = rng.choice([(1, "b"), (2, "h"), (4, "w"), (4, "w")])
    offset = size * rng.randrange(32 // size)
    place = rng.choice([f"{offset}($s7)"] * 3 + [f"buffer+{offset}"])
    small = f"sra $t8, {s}, 17; sra $t9, {t}, 17"
    divisor = f"andi $t9, {t}, 0xfff; addiu $t9, $t9, 2" + rng.choice(["", "; negu $t9, $t9"])

    def any_of(names):
        return rng.choice(names.split())

    return rng.choice([
        *[f"l{letter}{rng.choice(['', 'u']) * (size < 4)} {d}, {place}"] * 4,
        *[f"s{letter} {t}, {place}"] * 3,
        *[f"{any_of('addu subu and or xor nor slt sltu mul')} {d}, {s}, {x}"] * 4,
        f"{any_of('seq sne sge sgeu sgt sgtu sle sleu')} {d}, {s}, {x}",
        f"{any_of('addiu slti sltiu')} {d}, {s}, {rng.randint(-0x8000, 0x7FFF)}",
        f"{any_of('andi ori xori')} {d}, {s}, {rng.randint(0, 0xFFFF)}",
        f"{any_of('sll srl sra rol ror')} {d}, {s}, {rng.randint(1, 31)}",
        f"{any_of('sllv srlv srav rol ror movn movz')} {d}, {s}, {t}",
        f"{any_of('move not negu clz clo')} {d}, {s}",
        f"{small}; {any_of('add sub mulo')} {own}, $t8, $t9",
        f"{small}; {any_of('abs neg')} {d}, $t9; addi {own}, $t8, {rng.randint(-99, 99)}",
        f"{any_of('mult multu madd maddu msub msubu')} {s}, {t}; {any_of('mfhi mflo')} {d}",
        f"{divisor}; {any_of('div divu rem remu')} {own}, {s}, $t9",
        f"{divisor}; {any_of('div divu')} {s}, $t9",
        f"{any_of('mfhi mflo mthi mtlo')} {d}",
        f"li {d}, {_number(rng)}",
        f"lui {d}, {rng.randint(0, 0xFFFF)}",
        f"andi $t9, {s}, 28; {any_of('lw sw')} {d}, buffer($t9)",
    ])  # fmt: skip
