# Reads n, and prints the n-th Fibonacci number, by recursion.
        .data
ask:    .asciiz "n? "
answer: .asciiz "fib(n) = "

        .text
main:   addiu $sp, $sp, -4
        sw   $ra, 0($sp)
        la   $a0, ask
        li   $v0, 4
        syscall
        li   $v0, 5
        syscall
        move $a0, $v0
        jal  fib
        move $s0, $v0
        la   $a0, answer
        li   $v0, 4
        syscall
        move $a0, $s0
        li   $v0, 1
        syscall
        li   $a0, 10
        li   $v0, 11
        syscall
        lw   $ra, 0($sp)
        addiu $sp, $sp, 4
        jr   $ra

fib:    move $v0, $a0
        blt  $a0, 2, done
        addiu $sp, $sp, -12
        sw   $ra, 8($sp)
        sw   $a0, 4($sp)
        addi $a0, $a0, -1
        jal  fib
        sw   $v0, 0($sp)
        lw   $a0, 4($sp)
        addi $a0, $a0, -2
        jal  fib
        lw   $t0, 0($sp)
        add  $v0, $v0, $t0
        lw   $ra, 8($sp)
        addiu $sp, $sp, 12
done:   jr   $ra
