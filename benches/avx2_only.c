// Preloaded, it hides AVX-512 from a program, which then takes the paths of a CPU with only AVX2.
// Linux makes the CPUID instruction fault, and the handler answers with those features left out.
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static long allow_cpuid(int is_allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, is_allowed); }

static void answer(int number, siginfo_t *cause, void *context) {
    (void)cause;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const unsigned char *instruction = (void *)registers[REG_RIP];
    if (instruction[0] != 0x0f || instruction[1] != 0xa2) {
        signal(number, SIG_DFL);
        return;
    }
    unsigned leaf = registers[REG_RAX], subleaf = registers[REG_RCX], a, b, c, d;
    allow_cpuid(1);
    __cpuid_count(leaf, subleaf, a, b, c, d);
    allow_cpuid(0);
    // The bits of AVX-512's extensions, and of AVX-VNNI.
    if (leaf == 7 && subleaf == 0) b &= ~0xdc230000u, c &= ~0x5842u, d &= ~0x80010cu;
    if (leaf == 7 && subleaf == 1) a &= ~0x30u;
    registers[REG_RAX] = a, registers[REG_RBX] = b, registers[REG_RCX] = c, registers[REG_RDX] = d;
    registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void hide(void) {
    struct sigaction action = {.sa_sigaction = answer, .sa_flags = SA_SIGINFO};
    if (sigaction(SIGSEGV, &action, NULL) || allow_cpuid(0)) {
        fputs("error: this CPU or kernel cannot hide AVX-512; leave out --avx2\n", stderr);
        exit(1);
    }
}
