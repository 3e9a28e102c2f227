# a = b + e and c = b + f, as a simple compiler would write them. Try `playout pipeline schedule`.
        .data
values: .word 10, 20, 30, 0, 0  # b, e, f, a, c

        .text
main:   la   $t0, values
        lw   $t1, 0($t0)        # b
        lw   $t2, 4($t0)        # e
        add  $t3, $t1, $t2
        sw   $t3, 12($t0)       # a
        lw   $t4, 8($t0)        # f
        add  $t5, $t1, $t4
        sw   $t5, 16($t0)       # c
        add  $a0, $t3, $t5
        li   $v0, 1
        syscall
        jr   $ra
