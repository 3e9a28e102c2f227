# Reads a line, and prints it backwards in capitals, with its length.
SIZE = 80
        .data
line:   .space SIZE
copy:   .space SIZE
length: .asciiz "\nlength: "

        .text
main:   la   $a0, line
        li   $a1, SIZE
        li   $v0, 8
        syscall
        li   $s0, 0
measure:
        lbu  $t0, line($s0)
        beqz $t0, reverse
        beq  $t0, 10, reverse   # the line's end
        addi $s0, $s0, 1
        b    measure

reverse:
        move $t1, $s0
        la   $t2, copy
letter: beqz $t1, show
        addi $t1, $t1, -1
        lbu  $t0, line($t1)
        blt  $t0, 'a', keep
        bgt  $t0, 'z', keep
        addi $t0, $t0, -32
keep:   sb   $t0, 0($t2)
        addi $t2, $t2, 1
        j    letter

show:   la   $a0, copy
        li   $v0, 4
        syscall
        la   $a0, length
        syscall
        move $a0, $s0
        li   $v0, 1
        syscall
        li   $v0, 10
        syscall
