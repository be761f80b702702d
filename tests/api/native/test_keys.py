def test_only_an_operator_changes_keys_and_only_in_its_own_tenant(server):
    with server.client(server.new_key("keys-acme", operator=True)) as operator:
        made = operator.post("/v1/keys").json()
        assert (made["tenant"], made["operator"]) == ("keys-acme", False)
        assert operator.post("/v1/keys", json={"tenant": "default"}).status_code == 400
        assert server.http.delete(f"/v1/keys/{made['id']}").status_code == 404
        with server.client(made["secret"]) as member:
            keys = member.get("/v1/keys").json()["data"]
            assert [(key["tenant"], key["secret"]) for key in keys] == [("keys-acme", None)] * 2
            assert member.post("/v1/keys").status_code == member.delete(f"/v1/keys/{keys[1]['id']}").status_code == 403
            operator.delete(f"/v1/keys/{made['id']}").raise_for_status()
            assert member.get("/v1/keys").status_code == 401
        assert [entry["outcome"] for entry in operator.get("/v1/audit").json()["data"]] == ["revoked", "created"]
