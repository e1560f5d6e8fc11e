// Preloaded into a JVM, this adds a millisecond to each sync.
#include <sys/syscall.h>
#include <unistd.h>

static int slowly(long call, int fd) {
	int result = syscall(call, fd);
	usleep(1000);
	return result;
}

int fsync(int fd) { return slowly(SYS_fsync, fd); }
int fdatasync(int fd) { return slowly(SYS_fdatasync, fd); }
