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
LATENCIES = dict.fromkeys(["add", "sub", "cvt", "round", "trunc", "ceil", "floor"], 4)
LATENCIES |= {"mul": 7, "div": 25, "sqrt": 25}
FLOATS = {"s": ["$f0", "$f1", "$f3"], "d": ["$f4", "$f6", "$f8"]}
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
    usable, busy, execute, penalty, service, end = {}, {}, 2, 0, None, 0
    for this, following in zip(trace, [*trace[1:], None], strict=True):
        name, registers = this.text.split()[0], re.findall(r"\$\w+", this.text)
        is_float = "." in name or "c1" in name or name in ("movf", "movt")
        reads, writes = _float_roles(this.text) if is_float else _roles(name, registers)
        if name == "syscall":
            writes = {
                "5": ["$v0"],
                "9": ["$v0"],
                "12": ["$v0"],
                "6": ["$f0"],
                "7": ["$f0", "$f1"],
            }.get(service, [])
        service = this.text.split()[-1] if "$v0" in writes else service
        times = [usable.get(register, 0) for register in reads]
        if forwarding and name in ("sb", "sh", "sw", "swc1", "sdc1"):
            times[:-1] = [time - 1 for time in times[:-1]]  # The data is needed a stage later.
        latency = LATENCIES.get(name.partition(".")[0], 1) if "." in name else 1
        claimed = list(busy) if name == "syscall" else writes + ["divider"] * (latency == 25)
        execute = max([execute + 1 + penalty, *times, *(busy.get(each, 0) for each in claimed)])
        loads = name in ("lb", "lbu", "lh", "lhu", "lw", "lwc1", "ldc1")
        delay = latency + (2 if not forwarding else 1 if loads else 0)
        usable |= dict.fromkeys(set(writes) - {"$zero"}, execute + delay)
        busy |= dict.fromkeys(claimed if latency > 1 else [], execute + latency)
        end = max(end, execute + latency + 1)
        jumped = name[0] == "j" or (following and following.address != this.address + 4)
        penalty = 0 if not jumped else 1 if name in ("j", "jal") else 2
    return end


def _float_roles(text):
    name, *operands = text.replace(",", "").split()
    stem, *formats = name.split(".")
    registers = re.findall(r"\$\w+", text)
    flag = [f"flag{next((each for each in operands if each.isdigit()), 0)}"]

    def whole(register, double):
        return (
            [register, f"$f{int(register[2:]) + 1}"] if double and "$f" in register else [register]
        )

    if stem[:3] == "bc1":
        return flag, []
    if stem == "mtc1":
        return registers[:1], registers[1:]
    if not formats and stem[0] in "ls":
        data = whole(registers[0], stem[1] == "d")
        return (registers[1:], data) if stem[0] == "l" else (data + registers[1:], [])
    sources = registers if stem == "c" else registers[1:]
    reads = [half for register in sources for half in whole(register, name.endswith(".d"))]
    writes = flag if stem == "c" else whole(registers[0], formats[:1] == ["d"])
    return reads + writes * (stem in ("movf", "movt", "movn", "movz")) + flag * (
        stem in ("movf", "movt")
    ), writes


def _roles(name, registers):
    both = ["hi", "lo"]
    if name == "syscall":
        return ["$v0", "$a0", "$a1", "$f12", "$f13"], []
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


def float_program(seed, length=40):
    """A loop of floating point that makes no NaN. It prints all that it changes.

    It sets only condition flag 0, since SPIM 8.0 loses a comparison that names another.
    """
    rng = random.Random(seed)
    lines = [".data", "buffer: .double " + ", ".join(_real(rng) for _ in range(2))]
    lines += [".float " + ", ".join(_real(rng) for _ in range(4))]
    lines += [".text", "main: la $s7, buffer", "li $s6, 2", "li $t0, 0", "li $t1, 7"]
    lines += [f"li.{kind} {each}, {_real(rng)}" for kind in FLOATS for each in FLOATS[kind]]
    lines.append("again:")
    for index in range(length):
        skip = f"bc1{rng.choice('tf')} {rng.choice(['', '1 '])}over{index}; {{}}; over{index}:"
        lines.append(rng.choice(["{}"] * 6 + [skip]).format(float_statement(rng, flags=1)))
    lines += ["addi $s6, $s6, -1", "bgtz $s6, again"]
    shown = [
        (f"mov.{kind} $f12, {each}", call)
        for kind, call in (("s", 2), ("d", 3))
        for each in FLOATS[kind]
    ]
    shown += [("move $a0, $t0", 1), *((f"lw $a0, {4 * slot}($s7)", 1) for slot in range(8))]
    for fetch, call in shown:
        lines += [fetch, f"li $v0, {call}", "syscall", "li $a0, 32", "li $v0, 11", "syscall"]
    return "\n".join([*lines, "li $v0, 10", "syscall"]).replace("; ", "\n") + "\n"


def _real(rng):
    return rng.choice([f"{rng.uniform(-9, 9):.4f}", f"{rng.uniform(1, 9):.2f}e-2", "2.0"])


def float_statement(rng, flags=2):
    """Some instructions with no branch, on `FLOATS`, `$t0` and the 32 bytes at `$s7`."""
    kind, other = rng.sample("sd", 2)
    d, s, t = rng.choices(FLOATS[kind], k=3)
    place = f"{8 * rng.randrange(2) if kind == 'd' else 16 + 4 * rng.randrange(4)}($s7)"
    flag = rng.randrange(flags)

    def any_of(names):
        return rng.choice(names.split())

    return rng.choice([
        *[f"{any_of('add add sub mul')}.{kind} {d}, {s}, {t}"] * 3,
        f"li.{kind} $f20, {_real(rng)}; div.{kind} {d}, {s}, $f20",
        f"abs.{kind} $f20, {s}; sqrt.{kind} {d}, $f20",
        f"{any_of('abs neg mov')}.{kind} {d}, {s}",
        f"cvt.{kind}.{other} {d}, {rng.choice(FLOATS[other])}",
        f"{any_of('cvt trunc ceil floor')}.w.{kind} $f20, {s}; mfc1 $t0, $f20",
        f"mtc1 $t0, $f21; cvt.{kind}.w {d}, $f21",
        *[f"{any_of('l s')}.{kind} {d}, {place}"] * 3,
        *[f"c.{any_of('eq lt le')}.{kind} {'1 ' * flag}{s}, {t}"] * 2,
        f"mov{any_of('f t')}.{kind} {d}, {s}, {flag}",
        f"mov{any_of('f t')} $t0, $t1, {flag}",
    ])  # fmt: skip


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
