/* What `top` shows, and the keys that change it. */
#pragma once

#include "rbsample/profile/views/ranking.h"

struct screen {
    const struct profile *profile; /* of the last few seconds; NULL until there is one */
    int pid;
    const char *warning; /* the recorder's latest, or NULL */
    enum profile_measure measure;
    enum profile_key key;
    bool by_total;
    bool paused;
};

/* Keys that mean nothing are ignored. */
void screen_press(struct screen *screen, char key);
/* False if the terminal is gone. */
bool screen_draw(const struct screen *screen);
