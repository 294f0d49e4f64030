<?php

/* A page for FPM under the SDK's prepend.php. It answers with its worker's pid, and does as asked. */

declare(strict_types=1);

use Flametap\Flametap;

require __DIR__ . '/work.php';

$exhaust = function (): never {
    ini_set('memory_limit', '4M');
    for ($list = [];;) {
        $list[random_int(0, 99)][] = str_repeat('x', random_int(1, 300));
    }
};

ob_start();
echo getmypid();
work_0((float) ($_GET['ms'] ?? 0));
usleep(1000 * (int) ($_GET['sleep'] ?? 0));

match ($_GET['then'] ?? '') {
    '' => null,
    'go on' => (function () {
        fastcgi_finish_request();
        work_1((float) $_GET['ms']);
        register_shutdown_function(fn () => work_2((float) $_GET['ms']));
    })(),
    'rename' => (function () {
        Flametap::request()->setName('GET /orders/{id}');
        Flametap::current()->setTag('paid', true);
        Flametap::span('left open');
        http_response_code(404);
    })(),
    'profile' => (function () {
        Flametap::request()->end(200);
        echo ' ', Flametap::profilerId(15), ' ', Flametap::request()->profile('folded', ['rate' => 1000], timeout: 15);
    })(),
    'flood' => (function () {
        for ($tags = []; count($tags) < 3000;) {
            $tags[] = str_repeat('x', 250);
        }
        Flametap::begin('flood', tags: $tags);
    })(),
    'throw' => throw new RuntimeException(),
    'exit' => exit(),
    'exhaust' => $exhaust(),
    'exit late' => register_shutdown_function(fn () => exit()),
    'exhaust late' => register_shutdown_function($exhaust),
};
