package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/steerway/steerway"
	"github.com/steerway/steerway/event"
	"github.com/steerway/steerway/steerwaytest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type shop struct {
	*testing.T
	bank payments
	rt   *steerway.Runtime
	s    *steerway.Session
}

func openBank(t *testing.T, dir string) payments {
	bank, err := openPayments(t.Context(), filepath.Join(dir, "payments.db"))
	check(t, err)
	t.Cleanup(func() { check(t, bank.Close()) })
	return bank
}

func open(t *testing.T, dir string, bank payments, agent steerway.Agent) shop {
	rt, err := start(t.Context(), dir, agent)
	check(t, err)
	t.Cleanup(func() { check(t, rt.Close()) })
	s, err := signIn(t.Context(), rt, "alice")
	check(t, err)
	return shop{t, bank, rt, s}
}

func openShop(t *testing.T, dir string, model steerway.Model) shop {
	bank := openBank(t, dir)
	return open(t, dir, bank, newAgent(model, bank.pay))
}

// say types a line, and checks that the conversation then shows want, once.
func (s shop) say(line, want string) {
	s.Helper()
	var out strings.Builder
	check(s.T, chat(s.Context(), s.s, strings.NewReader(line), &out))
	if strings.Count(out.String(), want) != 1 {
		s.Fatalf("want %q once in:\n%s", want, &out)
	}
}

func (s shop) paid(want int) {
	s.Helper()
	var cents int
	check(s.T, s.bank.QueryRowContext(s.Context(), `SELECT coalesce(sum(cents), 0) FROM refunds`).Scan(&cents))
	if cents != want {
		s.Fatalf("the ledger has %s, want %s", dollars(cents), dollars(want))
	}
}

func TestMoneyMovesOnceThroughASteerAndACrash(t *testing.T) {
	for moment, paidByThen := range map[string]int{"before paying": 0, "after paying": 10_00} {
		t.Run(moment, func(t *testing.T) {
			dir := t.TempDir()

			// The model has decided on a refund, and the customer thinks again.
			deciding := steerwaytest.NewHold()
			s := openShop(t, dir, deciding.After(script{}.Generate))
			_, err := s.s.Steer(t.Context(), "refund $40 of A-1")
			check(t, err)
			<-deciding.Reached()
			_, err = s.s.Steer(t.Context(), "don't refund")
			check(t, err)
			deciding.Release()
			s.say("", "refund skipped")
			s.paid(0)
			check(t, s.rt.Close())

			// The order has room for this refund twice, so only its key prevents that.
			killMidRefund(t, dir, moment)
			s.paid(paidByThen)

			s = openShop(t, dir, script{})
			s.say("", "refund completed. Refunded $10.00")
			s.paid(10_00)
		})
	}
}

func killMidRefund(t *testing.T, dir, moment string) {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestProcessToKill$", "-test.timeout=1m")
	cmd.Env = append(os.Environ(), "REFUNDS_DIR="+dir, "REFUNDS_MOMENT="+moment)
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	output := bufio.NewReader(stdout)
	line, err := output.ReadString('\n')
	if line != moment+"\n" {
		rest, _ := io.ReadAll(output)
		t.Fatalf("the process ended early (%v, %v): %s%s", err, cmd.Wait(), line, rest)
	}
	check(t, cmd.Process.Kill())
	if cmd.Wait() == nil {
		t.Fatal("the process ended by itself")
	}
}

// TestProcessToKill starts a refund, says when it has reached the given moment,
// and stays there.
func TestProcessToKill(t *testing.T) {
	dir, moment := os.Getenv("REFUNDS_DIR"), os.Getenv("REFUNDS_MOMENT")
	if dir == "" {
		t.Skip("only runs as another test's child process")
	}
	bank := openBank(t, dir)
	s := open(t, dir, bank, newAgent(script{}, func(ctx context.Context, key, customer string, r refund) error {
		if moment == "after paying" {
			if err := bank.pay(ctx, key, customer, r); err != nil {
				return err
			}
		}
		fmt.Println(moment)
		<-ctx.Done()
		return ctx.Err()
	}))
	r, err := s.s.Steer(t.Context(), "refund $10 of A-1")
	check(t, err)
	_, err = s.s.Wait(t.Context(), r.ID, event.UntilDone)
	t.Fatalf("the turn ended before the kill: %v", err)
}

func TestOnlyALargeRefundNeedsApproval(t *testing.T) {
	s := openShop(t, t.TempDir(), script{})
	s.say("refund $50 of A-2", "Refunded $50.00")
	s.say("refund $50.01 of A-2", `"cents":5001} needs a supervisor`)
	s.say("/deny", "refund denied")
	s.say("refund $200 of A-2", `"cents":20000} needs a supervisor`)
	s.paid(50_00)
	s.say("/Approve\r\n", "Refunded $200.00")
	s.say("/approve", "No refund waits")
	s.paid(250_00)
}

func TestAnApprovalDoesNotOverrideAnObjectionThatTheSupervisorMissed(t *testing.T) {
	s := openShop(t, t.TempDir(), script{})
	s.say("refund $200 of A-2", "needs a supervisor")
	s.say("I will keep it\n/approve", "refund skipped")
	s.paid(0)
}

func TestCustomerGetsBackOnlyWhatTheyPaid(t *testing.T) {
	s := openShop(t, t.TempDir(), script{})
	s.say("refund $5 of B-1", `no order "B-1"`)
	s.say("Refund 30 of a-1", "Refunded $30.00")
	s.say("refund $30 of A-1", "has $10.00 left")
	s.paid(30_00)
}
