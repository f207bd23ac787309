/* The main jobs on older kernels, as root and as a user, at each of Yama's scopes. */
#include "guest/worker.h"

struct linux_release {
    const char *kernel;
    bool is_recent; /* enough for kernel capture and watchpoints */
    const char *slice;
};

struct setting {
    const char *name; /* as in "app2" */
    const char *user;
    int scope;
    bool is_root;
};

typedef VEC(struct setting) setting_list;

/* In the order of scopes, since 3 cannot be undone. */
static setting_list settings_of(struct linux_release release)
{
    setting_list settings = {0};
    for (int scope = 0; scope <= 3; scope++) {
        for (const char *const *user = ARGS("root", "app"); *user; user++) {
            const char *name = test_format("%s%d", *user, scope);
            if (guest_runs_all() || strstr(release.slice, name))
                vec_push(&settings, {name, *user, scope, strcmp(*user, "root") == 0});
        }
    }
    test_keep(settings.items);
    return settings;
}

static void expect_no_container_advice(const char *step)
{
    struct outcome outcome = guest_step(step);
    for (const char *const *word = ARGS("container", "Docker", "Kubernetes"); *word; word++) {
        expect_lacks(outcome.out, *word);
        expect_lacks(outcome.err, *word);
    }
}

/* Each remedy that is offered here is one that another setting shows to work. */
static void expect_yama_refusal(struct setting setting, const char *job)
{
    const char *step = test_format("%s-%s", setting.name, job);
    struct outcome outcome = guest_step(step);
    bool is_launch = strcmp(job, "launch") == 0;
    cr_expect_eq(outcome.status, is_launch ? 125 : 1, "%s: %s", step, outcome.err);
    expect_contains(outcome.err, test_format("ptrace_scope is %d", setting.scope));
    expect_lacks(outcome.err, "long enough");
    const struct {
        const char *words;
        bool works;
    } remedies[] = {
        {"sudo", setting.scope < 3},
        {"record -- COMMAND", setting.scope == 1},
        {"ptrace_scope=1", setting.scope == 2 && is_launch},
        {"ptrace_scope=0", setting.scope == 2 && !is_launch},
        {"reboot", setting.scope == 3},
    };
    for (size_t i = 0; i < ARRAY_COUNT(remedies); i++)
        test_expect_contains(outcome.err, remedies[i].words, remedies[i].works, __FILE__, __LINE__);
    expect_no_container_advice(step);
}

static void expect_main_jobs(struct linux_release release, struct setting setting)
{
    const char *capture = release.is_recent && setting.is_root ? "kernel" : "ptrace";
    const char *launch = test_format("%s-launch", setting.name);
    /* Whatever comes of the profile, the command runs, and under sudo it runs as the user. */
    cr_expect_str_eq(guest_step(launch).out, "ready as 1000\n");
    if (setting.scope <= (setting.is_root ? 2 : 1))
        worker_expect_recording(launch, capture);
    else
        expect_yama_refusal(setting, "launch");

    if (setting.scope > (setting.is_root ? 2 : 0)) {
        for (const char *const *job = ARGS("attach", "snapshot", "heap", "doctor"); *job; job++)
            expect_yama_refusal(setting, *job);
        return;
    }
    worker_expect_attached_jobs(setting.name, capture);
    const char *doctor = test_format("%s-doctor", setting.name);
    expect_no_container_advice(doctor);
    if (!release.is_recent)
        expect_contains(guest_step(doctor).out, "Linux 5.15 or later, not 5.10");
}

static void expect_watchpoints(struct linux_release release)
{
    if (!release.is_recent) {
        expect_refusal(guest_step("exact"), 1, "Linux 5.15 or later, not 5.10");
        expect_refusal(guest_step("allocations"), 1, "Linux 5.13");
        return;
    }
    json_t *exact =
        json_parse(run_report(worker_expect_recording("exact", "kernel"), "json", NO_OPTIONS));
    cr_expect(json_is_number(json_at(exact, "recording/collections")));
    struct run run = {"allocations.rbsample", guest_step_succeeded("allocations")};
    cr_expect_gt(
        collapsed_count(run_stacks(run, ARGS("--measure", "allocations")), ";Order.total;"), 0);
    cr_expect_eq(json_number_at(run_recording_facts(run), "stops"), 0);
}

static void try_release(struct linux_release release)
{
    setting_list settings = settings_of(release);
    const char *job = ". /fixtures/guest/hosts.sh\n"
                      "export SUDO_USER=app SUDO_UID=1000 SUDO_GID=1000\n"
                      "start_worker app\n"
                      "attach exact root --exact\n"
                      "attach allocations root --allocations\n"
                      "step contained as other env container=oci rbsample doctor --pid $pid\n";
    vec_each (setting, &settings)
        job = test_format("%secho %d >/proc/sys/kernel/yama/ptrace_scope\nmain_jobs %s %s\n", job,
                          setting->scope, setting->name, setting->user);
    guest_run((struct guest){.kernel = release.kernel, .root = "debian-12-amd64"}, job);

    expect_watchpoints(release);
    expect_contains(guest_step("contained").err, "--cap-add SYS_PTRACE");
    vec_each (setting, &settings)
        expect_main_jobs(release, *setting);
}

Test(kernels, linux_5_10_gives_way_to_ptrace)
{
    try_release((struct linux_release){"5.10-amd64", false, "app1 root2 app2 root3"});
}

Test(kernels, linux_6_1_captures_in_the_kernel)
{
    try_release((struct linux_release){"6.1-amd64", true, "root0 app3"});
}
