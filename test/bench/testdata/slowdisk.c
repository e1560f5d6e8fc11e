// slowdisk runs a command, and holds each of its syncs back for a millisecond.
// No other system call is touched, so it treats a JVM and a Go program alike.
#include <err.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define HOLD(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)

static struct sock_filter rules[] = {
	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
	HOLD(SYS_fsync), HOLD(SYS_fdatasync), HOLD(SYS_io_submit),
	BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
};

static int held;

static void *delay(void *unused) {
	for (;;) {
		struct seccomp_notif call = {0};
		if (ioctl(held, SECCOMP_IOCTL_NOTIF_RECV, &call) == 0) {
			usleep(1000);
			ioctl(held, SECCOMP_IOCTL_NOTIF_SEND, &(struct seccomp_notif_resp){.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE});
		}
	}
}

int main(int argc, char **argv) {
	struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	held = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, &filter);
	if (held < 0) err(1, "seccomp");
	pid_t command = getpid();
	if (fork() != 0) {
		execvp(argv[1], argv + 1);
		err(1, "%s", argv[1]);
	}
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != command) return 0;
	pthread_t second; // a snapshot may sync while the log does
	pthread_create(&second, NULL, delay, NULL);
	delay(NULL);
}
