/* A stand-in on Linux for the two calls by which a supervisor lists processes on macOS. */
#include <dirent.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

struct short_info {
    uint32_t pid, parent, group, status;
    char name[16];
    uint32_t flags, ids[6], reserved;
};

/* The kernel's own pid, 0, is listed too. */
int proc_listallpids(int *pids, int bytes) {
    int count = 0, room = bytes / sizeof(int);
    DIR *folder = opendir("/proc");
    for (struct dirent *entry; (entry = readdir(folder)) && (!pids || count + 1 < room);) {
        int pid = atoi(entry->d_name);
        if (pid && pids) pids[count] = pid;
        count += pid != 0;
    }
    closedir(folder);
    if (pids) pids[count] = 0;
    return count + 1;
}

int proc_pidinfo(int pid, int flavor, uint64_t argument, struct short_info *info, int bytes) {
    char path[32], state = 0;
    if (flavor != 13 || bytes < (int)sizeof *info) return 0;
    *info = (struct short_info){.pid = pid, .status = 2};
    if (!pid) return sizeof *info;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "r");
    if (!file) return 0;
    int fields = fscanf(file, "%*d (%15[^)]) %c %u %u", info->name, &state, &info->parent, &info->group);
    fclose(file);
    if (state == 'Z') info->status = 5;
    return fields == 4 ? sizeof *info : 0;
}
