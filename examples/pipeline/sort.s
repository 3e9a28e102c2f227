# Sorts an array by insertion, and prints it.
        .data
array:  .word 31, -4, 15, 92, 65, -35, 89, 79
        .word 32, 38, 0, 26, 43, 38, -32, 7
count:  .word 16

        .text
        .globl main
main:   la   $a0, array
        lw   $a1, count
        jal  sort
        li   $s0, 0
print:  sll  $t0, $s0, 2
        lw   $a0, array($t0)
        li   $v0, 1
        syscall
        li   $a0, ' '
        li   $v0, 11
        syscall
        addi $s0, $s0, 1
        lw   $t1, count
        blt  $s0, $t1, print
        li   $a0, 10
        syscall
        li   $v0, 10
        syscall

# Sorts the $a1 words at $a0.
sort:   sll  $t0, $a1, 2
        addu $t0, $a0, $t0      # the end
        move $t1, $a0
next:   addiu $t1, $t1, 4
        bgeu $t1, $t0, sorted
        lw   $t2, 0($t1)        # the word to insert
        move $t3, $t1
shift:  beq  $t3, $a0, place
        lw   $t4, -4($t3)
        ble  $t4, $t2, place
        sw   $t4, 0($t3)
        addiu $t3, $t3, -4
        j    shift
place:  sw   $t2, 0($t3)
        j    next
sorted: jr   $ra
