# One hazard of each kind: a load and its use, a result that is needed at once, a taken branch.
main:   addi $t0, $zero, 2
loop:   lw   $t1, 0($sp)
        add  $t1, $t1, $t0      # waits a cycle for the load
        sw   $t1, 0($sp)        # takes the sum from a latch
        addi $t0, $t0, -1
        bne  $t0, $zero, loop   # flushes two instructions when it is taken
        sll  $t2, $t1, 1
        or   $t3, $t1, $t0
